"""From a review to the edits of a run. What the run has been through already is not asked again."""

import base64
import binascii
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from antehoc.concepts.bank import Concepts, number_of
from antehoc.concepts.corrections import Correction, merged, without
from antehoc.concepts.signatures import from_signature, in_space
from antehoc.data.boxes import MOST_IMAGES, Marked
from antehoc.data.dataset import Dataset, Picture
from antehoc.data.images.fingerprints import with_key
from antehoc.editing.edit import Edit, Teaching, apply_edit
from antehoc.editing.names import SAME_THING
from antehoc.editing.refit import compared
from antehoc.editing.requests import checked, drawn_ban, drawn_id
from antehoc.errors import AntehocError, unknown
from antehoc.features.extractor import FeatureExtractor
from antehoc.storage.review_file import Drawing, DrawnImage, Review
from antehoc.storage.run import Run
from antehoc.storage.run_info import RunInfo
from antehoc.system.progress import log

SAME_CONCEPT = 0.9  # the cosine between two signatures


def apply_review(run: Run, review: Review | None, edit: Edit, extractor: FeatureExtractor) -> Run:
    """`apply_edit` for each stage of the review, with `edit` beside the first."""
    first, *later = review.stages() if review else [None]
    if first is not None:
        edit = _joined(edit_of(run, first, extractor), edit)
    new = apply_edit(run, edit, extractor) if edit else run
    for stage in later:
        assert stage is not None
        new = apply_stage(new, stage, extractor, edit.data)
    if new is run:
        raise AntehocError(
            "There is nothing to change. Give --ban, --forbid, --rename, --teach, --subject, --balance-by, "
            "--recall, --undo or a --review with edits."
        )
    return across_stages(run, new, extractor) if later else new


def across_stages(first: Run, last: Run, extractor: FeatureExtractor) -> Run:
    """`last`, with the consequences of all the stages and not only of its own."""
    return last if last.changes == first.changes else compared(first, last, extractor)


def apply_stage(run: Run, stage: Review, extractor: FeatureExtractor, data: Any = None) -> Run:
    """The run itself, if the stage asks nothing new of it."""
    edit = replace(edit_of(run, stage, extractor), data=data)
    return apply_edit(run, edit, extractor) if edit else run


def edit_of(run: Run, stage: Review, extractor: FeatureExtractor) -> Edit:
    """What one stage asks for that the run has not been through. A later stage names no run."""
    info = run.info
    if stage.run not in ("", info.id, *info.ancestors):
        raise AntehocError(
            f"The review is of another run ({stage.run}; this one is {info.id}). "
            "Edit that run, or carry the review to a new training with train --review."
        )
    done, ids = {each.id for each in info.edits}, Concepts(info.concepts).ids
    corrections, lessons = list(_open_points(stage, run)), []
    subject: Any = "auto" if stage.subject and not info.subject and not stage.undone_subject else None
    for drawing in stage.drawings:
        marked = marked_images(drawing, run.dataset)
        if drawing.purpose == "ban" and drawn_id(marked) not in done:
            corrections.append(drawn_ban(run, drawing.name, marked, extractor))
        elif drawing.purpose == "teach" and drawing.id not in ids:
            lessons.append(Teaching(drawing.name, marked, _free_id(drawing.id, info)))
        elif drawing.purpose == "subject" and (stage.run in ("", info.id) or info.subject != "boxes"):
            subject = marked
    labels = {
        each.key: run.dataset.labels_of(row)
        for row, each in enumerate(run.dataset.pictures if stage.labels else ())
    }
    relabels = {each.key: each for each in stage.labels if each.key in labels}.values()
    undone = _still_applied(stage.undone, info)
    return Edit(
        checked(corrections, info),
        subject,
        lessons,
        undone=undone,
        drops_subject=stage.undone_subject and bool(info.subject),
        labels=[
            replace(each, was=labels[each.key])
            for each in relabels
            if set(each.labels) != set(labels[each.key])
        ],
    )


def marked_images(drawing: Drawing, dataset: Dataset) -> tuple[Marked, ...]:
    """The drawing's images, found among the run's or taken from the drawing itself."""
    what = f"The boxes of {drawing.name or 'the ' + drawing.purpose!r}"
    if not 0 < len(drawing.images) <= MOST_IMAGES:
        raise AntehocError(f"{what} must lie on 1 to {MOST_IMAGES} images.")
    known = {picture.key: picture for picture in dataset.pictures}
    marked = []
    for each in drawing.images:
        is_sound = all(
            0 <= top < bottom <= 1 and 0 <= left < right <= 1 for top, left, bottom, right in each.boxes
        )
        if not each.boxes or not is_sound:
            raise AntehocError(f"{what} on {each.image} do not lie within it. Draw them again.")
        picture = known.get(each.key) or _embedded(each)
        marked.append(Marked(picture, tuple(sorted(each.boxes))))
    return tuple(sorted(marked, key=lambda each: each.picture.key))


def _embedded(drawn: DrawnImage) -> Picture:
    try:
        picture = Picture(drawn.image, base64.b64decode(drawn.picture))
    except binascii.Error:
        picture = Picture(drawn.image, b"")
    if not picture.source:
        raise AntehocError(f"The review has boxes on {drawn.image}, which is no image of this run.")
    return with_key(picture)


def _free_id(key: str, info: RunInfo) -> str:
    return key if key.startswith("t") and number_of(key) > info.concepts_made else ""


def _joined(reviewed: Edit, typed: Edit) -> Edit:
    return replace(
        typed,
        corrections=merged((*reviewed.corrections, *typed.corrections)),
        subject=reviewed.subject if typed.subject is None else typed.subject,
        lessons=(*reviewed.lessons, *typed.lessons),
        undone=(*reviewed.undone, *typed.undone),
        drops_subject=reviewed.drops_subject or typed.drops_subject,
        labels=reviewed.labels,
    )


def _still_applied(undone: Sequence[Correction], info: RunInfo) -> list[Correction]:
    """Of the edits to take back, the parts that the run has."""
    names = {concept.id: concept.name for concept in info.concepts}
    edits = {each.id: each for each in info.edits}
    found = []
    for each in merged(undone):
        done = edits.get(each.id, Correction(each.id))
        name = each.name if each.name in (done.name, names.get(each.id)) else None
        forbid = tuple(label for label in each.forbid if label in done.forbid)
        found.append(Correction(each.id, name, each.ban and done.ban, forbid, done.signature))
    return [each for each in found if each.name or each.removes]


def _open_points(stage: Review, run: Run) -> Iterator[Correction]:
    """The stage's corrections that are new to the run."""
    info = run.info
    edits, ids = {each.id: each for each in info.edits}, Concepts(info.concepts).ids
    for each in without(merged(stage.concepts), stage.undone):
        each = replace(each, signature=in_space(each.signature, stage.backbone))
        each = each if stage.run else _found_again(each, run)
        done = edits.get(each.id, Correction(each.id))
        name = None if each.name == done.name else each.name
        # A review lists the names that its author saw. Any other name was given after it.
        seen = [other.name for other in stage.concepts if other.id == each.id]
        if name and done.name and done.name not in seen and stage.run not in ("", info.id):
            log.warning("%s was named %r after this review, and keeps that name.", each.id, done.name)
            name = None
        forbid = tuple(label for label in each.forbid if label not in done.forbid)
        point = Correction(each.id, name, each.ban and not done.ban, forbid, each.signature)
        if not point.name and not point.removes:
            continue
        if each.id in ids or each.signature.startswith(f"{info.feature_space}:"):
            if each.id not in ids and number_of(each.id) <= info.concepts_made:
                log.warning("%s is no longer a concept. Its edits bar only what is like it.", each.id)
            yield point
        elif 0 < number_of(each.id) <= info.concepts_made:
            log.warning("%s is no longer a concept, so the review's edits of it are not used.", each.id)
        else:
            raise unknown("concept", each.id, ids)


def _found_again(correction: Correction, run: Run) -> Correction:
    """On another machine, rounding can give the stage before other concepts, or other ids."""
    parts = Concepts(run.info.concepts).parts
    is_own = correction.signature.startswith(f"{run.info.feature_space}:")
    if not is_own or not parts or number_of(correction.id) > run.info.concepts_made:
        return correction
    wanted = from_signature(correction.signature, run.net)
    cosines = {part.id: float(from_signature(part.signature, run.net) @ wanted) for part in parts}
    if cosines.get(correction.id, 0) >= SAME_THING:
        return correction
    nearest = max(cosines, key=cosines.__getitem__)
    return replace(correction, id=nearest if cosines[nearest] >= SAME_CONCEPT else f"gone/{correction.id}")
