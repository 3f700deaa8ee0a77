"""Making a corrected run out of a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from antehoc.concepts.corrections import Correction, merged
from antehoc.data.boxes import Marked, read_boxes
from antehoc.data.dataset import Dataset
from antehoc.data.metadata import with_column
from antehoc.data.notes import Note, log_notes
from antehoc.data.presence import still_there
from antehoc.editing.names import named
from antehoc.editing.refit import copied, refitted
from antehoc.errors import AntehocError, ImageError
from antehoc.features.extractor import FeatureExtractor
from antehoc.features.subject_fitting import check_backbone, kind_of, read_hint
from antehoc.methods.interface import Revision
from antehoc.storage.run import Run
from antehoc.storage.run_info import RunInfo
from antehoc.system.files import to_json
from antehoc.system.tensors import short_checksum


@dataclass(frozen=True)
class Edit:
    """What is asked for. Boxes are as the user gave them."""

    corrections: Sequence[Correction] = ()
    subject: Any = None
    lessons: Mapping[str, Any] = field(default_factory=dict)
    balance_by: str | None = None  # "" ends the balancing
    data: Any = None  # where the images are now

    @property
    def needs_refit(self) -> bool:
        removes = any(each.removes for each in self.corrections)
        return removes or bool(self.lessons) or self.subject is not None or self.balance_by is not None


def apply_edit(run: Run, edit: Edit, extractor: FeatureExtractor) -> Run:
    """A new run with the edit made, on the same backbone. New names alone need no refit."""
    if not edit.corrections and not edit.needs_refit:
        raise AntehocError(
            "There is nothing to change. Give --ban, --forbid, --rename, --teach, --subject, --balance-by "
            "or a --review with edits."
        )
    run.info.method.check_edits(edit.corrections)
    info = replace(
        run.info,
        edits=merged((*run.info.edits, *edit.corrections)),
        concepts=named(run.info.concepts, edit.corrections, run.net),
    )
    if not edit.needs_refit:
        info = replace(
            info, id=short_checksum(to_json((info.id, info.edits))), ancestors=(*info.ancestors, info.id)
        )
        return replace(run, net=copied(run.net), info=info)
    revision = _revision(run, edit)
    try:
        dataset = _without_taught_tests(still_there(run.dataset), revision.lessons)
        log_notes(dataset.notes[len(run.dataset.notes) :])
        info = replace(info, subject=kind_of(revision.subject) or info.subject)
        if balance_by := info.settings.balance_by if edit.balance_by is None else edit.balance_by:
            source = info.source if edit.data is None else edit.data
            dataset, balance_by = with_column(dataset, balance_by, source, info.settings)
        info = replace(info, settings=replace(info.settings, balance_by=balance_by or None))
        return refitted(replace(run, info=info), dataset, revision, extractor)
    except ImageError as error:
        raise ImageError(
            f"{error} An edit needs the training images: say where they are now with --data."
        ) from error


def _revision(run: Run, edit: Edit) -> Revision:
    revision = Revision(
        removals=[each for each in edit.corrections if each.removes],
        lessons={
            _new_name(name, run.info): read_boxes(boxes, run.dataset) for name, boxes in edit.lessons.items()
        },
        subject=read_hint(edit.subject, run.dataset),
        has_new_weights=edit.balance_by is not None,
    )
    run.info.method.check_revision(revision)
    if revision.subject is not None:
        check_backbone(run.net.backbone)
    return revision


def _new_name(name: str, info: RunInfo) -> str:
    name = name.strip()
    if not name:
        raise AntehocError("A taught concept needs a name. Write it as NAME=BOXES.")
    if any(name in (concept.id, concept.name) for concept in info.concepts):
        raise AntehocError(
            f"There is a concept {name!r} already. Choose another name, or rename that one first."
        )
    return name


def _without_taught_tests(dataset: Dataset, lessons: Mapping[str, Sequence[Marked]]) -> Dataset:
    """A test image that a concept is taught on tests nothing any more."""
    keys = {image.picture.key for marked in lessons.values() for image in marked}
    leaks = np.array([picture.key in keys for picture in dataset.pictures]) & (dataset.splits == "test")
    notes = [
        Note("leak", name, f"{name} has taught a concept, so it is left out of test.")
        for name in dataset.names(leaks)
    ]
    return dataset.take(np.flatnonzero(~leaks)).noted(*notes)
