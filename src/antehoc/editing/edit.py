"""Making a corrected run out of a run."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace

from antehoc.concepts.bank import Concepts
from antehoc.concepts.corrections import Correction, merged
from antehoc.data.notes import log_notes
from antehoc.data.presence import still_there
from antehoc.editing.requests import named
from antehoc.errors import AntehocError, ImageError
from antehoc.features.extractor import FeatureExtractor
from antehoc.model.predictor import Predictor
from antehoc.storage.new_run import new_run
from antehoc.storage.run import Run
from antehoc.system.files import to_json
from antehoc.system.tensors import short_checksum
from antehoc.training.job import Job


def apply_corrections(run: Run, corrections: Sequence[Correction], extractor: FeatureExtractor) -> Run:
    """A new run with the corrections made, on the same backbone. New names alone need no refit."""
    if not corrections:
        raise AntehocError(
            "There is nothing to change. Give --ban, --forbid, --rename or a --review with edits."
        )
    run.info.method.check_edits(corrections)
    net = deepcopy(run.net, {id(run.net.backbone): run.net.backbone})
    info = replace(
        run.info,
        ancestors=(*run.info.ancestors, run.info.id),
        edits=merged((*run.info.edits, *corrections)),
        concepts=named(run.info.concepts, corrections, net),
    )
    removals = [each for each in corrections if each.removes]
    if not removals:
        return replace(run, net=net, info=replace(info, id=short_checksum(to_json((info.id, info.edits)))))
    try:
        dataset = still_there(run.dataset)
        log_notes(dataset.notes[len(run.dataset.notes) :])
        job = Job(Predictor(net, extractor), dataset, info.settings, info.edits)
        edited = new_run(info, job, info.method.refit(job, Concepts(info.concepts), removals, info.findings))
    except ImageError as error:
        raise ImageError(
            f"{error} An edit needs the training images: say where they are now with --data."
        ) from error
    return replace(edited, history=edited.history or run.history)
