"""Making a corrected run out of a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from antehoc.concepts.bank import Concepts
from antehoc.concepts.corrections import Correction, merged, without
from antehoc.data.boxes import read_boxes
from antehoc.data.dataset import Dataset
from antehoc.data.metadata import with_column
from antehoc.data.notes import Note, log_notes
from antehoc.data.presence import still_there
from antehoc.data.relabelling import Relabel, combined, relabelled
from antehoc.editing.names import named
from antehoc.editing.refit import refitted
from antehoc.errors import AntehocError, ImageError
from antehoc.features.extractor import FeatureExtractor
from antehoc.features.subject_fitting import check_backbone, kind_of, read_hint
from antehoc.methods.interface import Lesson, Revision
from antehoc.storage.run import Run
from antehoc.storage.run_info import RunInfo
from antehoc.system.files import to_json
from antehoc.system.tensors import short_checksum
from antehoc.training.operating import check_recall


class Teaching(NamedTuple):
    """A `Lesson` whose boxes are as the user gave them."""

    name: str
    boxes: Any
    id: str = ""


@dataclass(frozen=True)
class Edit:
    """What is asked for. Boxes are as the user gave them."""

    corrections: Sequence[Correction] = ()
    subject: Any = None
    lessons: Sequence[Teaching] = ()
    balance_by: str | None = None  # "" ends the balancing
    data: Any = None  # where the images are now
    undone: Sequence[Correction] = ()  # parts of the run's own edits
    drops_subject: bool = False
    labels: Sequence[Relabel] = ()
    recall: Mapping[str, float | None] = field(default_factory=dict)  # None ends an operating point

    @property
    def needs_refit(self) -> bool:
        removes = any(each.removes for each in (*self.corrections, *self.undone))
        refocuses = self.subject is not None or self.drops_subject
        return removes or refocuses or bool(self.lessons or self.recall) or self.balance_by is not None

    def __bool__(self) -> bool:
        return bool(self.needs_refit or self.corrections or self.undone or self.labels)


def apply_edit(run: Run, edit: Edit, extractor: FeatureExtractor) -> Run:
    """A new run with the edit made, on the same backbone. Names and labels alone need no refit."""
    if not edit.needs_refit:
        info = edited_info(run, edit)
        key = short_checksum(to_json((info.id, info.edits, info.relabelled)))
        info = replace(info, id=key, ancestors=(*info.ancestors, info.id))
        return replace(run, net=run.net.copy(), info=info, data=relabelled(run.dataset, edit.labels))
    info, revision = edited_info(run, edit), revision_of(run, edit)
    try:
        dataset = without_taught_tests(still_there(run.dataset), revision.lessons)
        log_notes(dataset.notes[len(run.dataset.notes) :])
        if revision.moves_focus:
            info = replace(info, subject=kind_of(revision.subject))
        if balance_by := info.settings.balance_by if edit.balance_by is None else edit.balance_by:
            source = info.source if edit.data is None else edit.data
            dataset, balance_by = with_column(dataset, balance_by, source, info.settings)
        info = replace(info, settings=replace(info.settings, balance_by=balance_by or None))
        return refitted(run, info, dataset, revision, extractor, edit.labels, edit.recall)
    except ImageError as error:
        raise ImageError(
            f"{error} An edit needs the training images: say where they are now with --data."
        ) from error


def edited_info(run: Run, edit: Edit) -> RunInfo:
    """The run's description with the edit on record, and with the names of the concepts that it has."""
    info, unnamed = run.info, {each.id for each in edit.undone if each.name}
    concepts = [replace(each, name=None) if each.id in unnamed else each for each in info.concepts]
    # A refit may bring the concept that a name is for.
    names = [each for each in edit.corrections if not edit.needs_refit or each.id in Concepts(concepts).ids]
    return replace(
        info,
        edits=merged((*without(info.edits, edit.undone), *edit.corrections)),
        concepts=named(concepts, names, run.net),
        relabelled=combined((*info.relabelled, *edit.labels)),
    )


def revision_of(run: Run, edit: Edit) -> Revision:
    """What the method has to do for the edit. Refuses what it cannot."""
    names = [_new_name(each.name, run.info) for each in edit.lessons]
    if len(set(names)) < len(names):
        raise AntehocError(f"{max(names, key=names.count)!r} is taught twice. Put its boxes together.")
    revision = Revision(
        removals=[each for each in edit.corrections if each.removes],
        lessons=tuple(
            Lesson(name, read_boxes(each.boxes, run.dataset), each.id)
            for name, each in zip(names, edit.lessons, strict=True)
        ),
        subject=read_hint(edit.subject, run.dataset),
        has_new_weights=edit.balance_by is not None,
        lifted=[each for each in edit.undone if each.removes],
        drops_subject=edit.drops_subject,
    )
    run.info.method.check_revision(revision)
    check_recall(edit.recall, run.info.classes)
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


def without_taught_tests(dataset: Dataset, lessons: Sequence[Lesson]) -> Dataset:
    """A test image that a concept is taught on tests nothing any more."""
    keys = {image.picture.key for lesson in lessons for image in lesson.marked}
    leaks = np.array([picture.key in keys for picture in dataset.pictures]) & (dataset.splits == "test")
    notes = [
        Note("leak", name, f"{name} has taught a concept, so it is left out of test.")
        for name in dataset.names(leaks)
    ]
    return dataset.take(np.flatnonzero(~leaks)).noted(*notes)
