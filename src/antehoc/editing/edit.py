"""Making a corrected run out of a run."""

from collections.abc import Sequence
from dataclasses import replace

from antehoc.config import Method
from antehoc.data.presence import still_there
from antehoc.editing.requests import named
from antehoc.errors import AntehocError, ImageError
from antehoc.evaluation.figures import Evaluation
from antehoc.methods.parts.refitting import CANNOT_BAN, refit
from antehoc.model.classifiers import LinearClassifier
from antehoc.model.predictor import Engine
from antehoc.results import ClassChange
from antehoc.storage.completion import describe
from antehoc.storage.review_file import Correction, merged
from antehoc.storage.run import Run, to_json
from antehoc.storage.run_info import ID_LENGTH
from antehoc.system.progress import log_notes
from antehoc.system.tensors import checksum
from antehoc.system.workers import Workers
from antehoc.training.loop import Session


def revise(run: Run, corrections: Sequence[Correction], workers: Workers) -> Run:
    """The run with the corrections made. Its network is changed in place; new names alone need no refit."""
    if not corrections:
        raise AntehocError(
            "There is nothing to change. Give --ban, --forbid, --rename or a --review with edits."
        )
    card = replace(
        run.card,
        ancestors=(*run.card.ancestors, run.card.id),
        edits=merged((*run.card.edits, *corrections)),
        concepts=named(run.card.concepts, corrections, run.net),
    )
    removals = [each for each in corrections if each.ban or each.forbid]
    if not removals:
        return replace(run, card=replace(card, id=checksum(to_json((card.id, card.edits)))[:ID_LENGTH]))
    check_can_ban(card.settings.method)
    session = Session(workers)
    try:
        dataset = still_there(run.dataset)
        log_notes(dataset.notes[len(run.dataset.notes) :])
        concepts = refit(run.net, card, dataset, removals, session)
        card = describe(Engine(run.net, workers), card, dataset, concepts)
    except ImageError as error:
        raise ImageError(
            f"{error} An edit needs the training images: say where they are now with --data."
        ) from error
    return Run(card, run.net, tuple(session.history) or run.history, dataset)


def check_can_ban(method: Method) -> None:
    if method in CANNOT_BAN:
        raise AntehocError(
            f"A {method} model cannot ban or forbid a concept: {CANNOT_BAN[method]}. "
            "Train with --method parts, or only rename."
        )


def class_changes(old: Run, before: Evaluation, new: Run, after: Evaluation) -> list[ClassChange]:
    """The classes whose concepts or accuracy an edit has changed."""
    changes = []
    for name, had, has in zip(old.card.classes, _used(old), _used(new), strict=True):
        dropped, added = (
            tuple(key for key in had if key not in has),
            tuple(key for key in has if key not in had),
        )
        change = ClassChange(
            name, dropped, added, before.class_accuracy.get(name), after.class_accuracy.get(name)
        )
        if dropped or added or change.accuracy_before != change.accuracy_after:
            changes.append(change)
    return changes


def _used(run: Run) -> list[list[str]]:
    assert isinstance(run.net.classifier, LinearClassifier)
    allowed = run.net.classifier.allowed.tolist()
    return [
        [concept.id for concept, used in zip(run.card.concepts, row, strict=True) if used] for row in allowed
    ]
