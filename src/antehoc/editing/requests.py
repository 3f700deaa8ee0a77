"""Matching what a person asks for, in flags or a review file, with a run's concepts."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from antehoc.concepts.bank import Concepts
from antehoc.concepts.concept import Concept
from antehoc.concepts.corrections import Correction, merged
from antehoc.concepts.signatures import feature_space, in_space
from antehoc.config import Settings
from antehoc.data.dataset import Attributes
from antehoc.errors import AntehocError, unknown
from antehoc.features.backbone import Backbone
from antehoc.methods.registry import method_named
from antehoc.storage.review_file import Review
from antehoc.storage.run_info import RunInfo
from antehoc.system.progress import log


def requested(
    info: RunInfo,
    ban: Iterable[str],
    rename: Mapping[str, str],
    forbid: Iterable[tuple[str, str]],
    review: Review | None,
) -> tuple[Correction, ...]:
    """The corrections by concept id, checked against the run."""
    concepts = Concepts(info.concepts)
    asked = [] if review is None else list(_open_points(review, info))
    asked += [Correction(key, ban=True) for key in ban]
    asked += [Correction(key, name=name) for key, name in rename.items()]
    asked += [Correction(key, forbid=(name,)) for key, name in forbid]
    resolved = []
    for each in asked:
        concept = concepts.find(each.id)
        if each.name is not None and not each.name.strip():
            raise AntehocError(f"The new name of {each.id} is empty. Write it as CONCEPT=NAME.")
        for name in set(each.forbid) - set(info.classes):
            raise unknown("class", name, info.classes)
        resolved.append(replace(each, id=concept.id, signature=concept.signature))
        if each.ban:
            resolved += [
                Correction(piece.id, ban=True, signature=piece.signature)
                for piece in _other_pieces(concept, info)
            ]
    return merged(resolved)


def _other_pieces(concept: Concept, info: RunInfo) -> list[Concept]:
    """The rest of a mark of which the concept is a piece."""
    marks = [each.concepts for each in info.findings if each.kind == "stamp" and concept.id in each.concepts]
    return [
        part
        for part in Concepts(info.concepts).parts
        if part != concept and any(part.id in ids for ids in marks)
    ]


def _open_points(review: Review, info: RunInfo) -> Iterator[Correction]:
    """What the review asks for that the run has not been through yet."""
    if review.run not in (info.id, *info.ancestors):
        raise AntehocError(
            f"The review is of another run ({review.run}; this one is {info.id}). "
            "Edit that run, or carry the review to a new training with train --review."
        )
    applied = {each.id: each for each in info.edits}
    made = applied.keys() | {f"c{number + 1}" for number in range(info.concepts_made)}
    removed = made - {concept.id for concept in info.concepts}
    for each in merged(review.concepts):
        done = applied.get(each.id, Correction(each.id))
        name = None if each.name == done.name else each.name
        # A review lists the names that its author saw. Any other name was given after it.
        seen = [other.name for other in review.concepts if other.id == each.id]
        if name and done.name and done.name not in seen and review.run != info.id:
            log.warning("%s was named %r after this review, and keeps that name.", each.id, done.name)
            name = None
        forbid = tuple(label for label in each.forbid if label not in done.forbid)
        point = Correction(each.id, name, each.ban and not done.ban, forbid)
        if each.id not in removed and point != Correction(each.id):
            yield point


def carried_over(
    review: Review, settings: Settings, backbone: Backbone, attributes: Attributes | None
) -> tuple[Correction, ...]:
    """A review's corrections for a new training, under ids that its own concepts will not have."""
    method, given = method_named(settings.method), Concepts.from_sources(attributes).ids
    spaces = set()  # the names of the feature space in which the training seeks its concepts
    if method.local_concepts and settings.tune != "scratch":
        spaces = {settings.backbone, feature_space(backbone, settings.backbone, published=True)}
    corrections = []
    for each in review.concepts:
        signature = in_space(each.signature, review.backbone)
        space = signature.rpartition(":")[0]
        if space in spaces:
            key = each.id if "/" in each.id else f"{review.run}/{each.id}"
            corrections.append(replace(each, id=key, signature=signature))
        elif not signature and each.id in given:
            corrections.append(each)
        else:
            raise AntehocError(f"The review's concept {each.name or each.id} {_where_found(space)}")
    method.check_edits(corrections)
    return merged(corrections)


def _where_found(space: str) -> str:
    if not space:
        return "can be found again only with it among the --attributes."
    if "@" in space:
        return (
            "can be found again only by the very weights of its run's backbone, which this training "
            "does not start from. Use edit on that run, or review the new one."
        )
    return f"can be found again only with --method parts and --backbone {space}, not trained from scratch."
