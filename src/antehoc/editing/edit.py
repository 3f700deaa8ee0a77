"""Making a corrected run out of a run."""

from collections.abc import Sequence
from dataclasses import replace

from antehoc.concepts.corrections import Correction, merged
from antehoc.config import Method
from antehoc.data.notes import log_notes
from antehoc.data.presence import still_there
from antehoc.editing.requests import named
from antehoc.errors import AntehocError, ImageError
from antehoc.methods.parts.refitting import CANNOT_BAN, refit
from antehoc.model.predictor import Engine
from antehoc.storage.completion import describe
from antehoc.storage.run import Run
from antehoc.storage.run_info import ID_LENGTH
from antehoc.system.files import to_json
from antehoc.system.tensors import checksum
from antehoc.system.workers import Workers
from antehoc.training.loop import Session


def apply_corrections(run: Run, corrections: Sequence[Correction], workers: Workers) -> Run:
    """The run with the corrections made. Its network is changed in place; new names alone need no refit."""
    if not corrections:
        raise AntehocError(
            "There is nothing to change. Give --ban, --forbid, --rename or a --review with edits."
        )
    info = replace(
        run.info,
        ancestors=(*run.info.ancestors, run.info.id),
        edits=merged((*run.info.edits, *corrections)),
        concepts=named(run.info.concepts, corrections, run.net),
    )
    removals = [each for each in corrections if each.ban or each.forbid]
    if not removals:
        return replace(run, info=replace(info, id=checksum(to_json((info.id, info.edits)))[:ID_LENGTH]))
    check_can_ban(info.settings.method)
    session = Session(workers)
    try:
        dataset = still_there(run.dataset)
        log_notes(dataset.notes[len(run.dataset.notes) :])
        concepts = refit(run.net, info, dataset, removals, session)
        info = describe(Engine(run.net, workers), info, dataset, concepts)
    except ImageError as error:
        raise ImageError(
            f"{error} An edit needs the training images: say where they are now with --data."
        ) from error
    return Run(info, run.net, tuple(session.history) or run.history, dataset)


def check_can_ban(method: Method) -> None:
    if method in CANNOT_BAN:
        raise AntehocError(
            f"A {method} model cannot ban or forbid a concept: {CANNOT_BAN[method]}. "
            "Train with --method parts, or only rename."
        )
