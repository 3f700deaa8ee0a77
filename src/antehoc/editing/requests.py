"""Matching what a person asks for, in flags or a review file, with a run's concepts."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from antehoc.concepts.bank import Concepts
from antehoc.concepts.concept import Concept
from antehoc.concepts.corrections import Correction, merged, without
from antehoc.concepts.signatures import feature_space, in_space, to_signature
from antehoc.config import Settings
from antehoc.data.boxes import Marked, read_boxes
from antehoc.data.dataset import Attributes
from antehoc.data.listing import absolute
from antehoc.data.tables.table import is_frame
from antehoc.errors import AntehocError, unknown
from antehoc.features.backbone import Backbone
from antehoc.features.extractor import FeatureExtractor
from antehoc.features.pointing import typical_boxed_patch
from antehoc.methods.registry import method_named
from antehoc.storage.plan import subject_hash
from antehoc.storage.review_file import Review
from antehoc.storage.run import Run
from antehoc.storage.run_info import RunInfo
from antehoc.system.progress import log


def banned(run: Run, ban: Any, extractor: FeatureExtractor) -> tuple[Correction, ...]:
    """The bans of one or several things, each a concept or else a table of boxes."""
    concepts = Concepts(run.info.concepts)
    keys = {key for concept in concepts for key in (concept.id, concept.title, concept.suggestion)}
    bans = []
    for each in [ban] if isinstance(ban, str | os.PathLike) or is_frame(ban) else ban:
        if isinstance(each, str) and (each in keys or not os.path.isfile(absolute(each))):  # noqa: PTH113
            bans.append(Correction(concepts.find(each).id, ban=True))
        else:
            name = "" if is_frame(each) else Path(each).stem
            bans.append(drawn_ban(run, name, read_boxes(each, run.dataset), extractor))
    return checked(bans, run.info)


def requested(
    info: RunInfo, rename: Mapping[str, str], forbid: Iterable[tuple[str, str]]
) -> tuple[Correction, ...]:
    """The corrections by concept id, checked against the run."""
    concepts = Concepts(info.concepts)
    asked = [Correction(key, name=name) for key, name in rename.items()]
    asked += [Correction(key, forbid=(name,)) for key, name in forbid]
    return checked((replace(each, id=concepts.find(each.id).id) for each in asked), info)


def checked(corrections: Iterable[Correction], info: RunInfo) -> tuple[Correction, ...]:
    """With the run's signatures, and with a ban for the other pieces of a banned mark."""
    concepts = {concept.id: concept for concept in info.concepts}
    resolved = []
    for each in corrections:
        if each.name is not None and not each.name.strip():
            raise AntehocError(f"The new name of {each.id} is empty. Write it as CONCEPT=NAME.")
        for name in set(each.forbid) - set(info.classes):
            raise unknown("class", name, info.classes)
        concept = concepts.get(each.id)
        resolved.append(each if concept is None else replace(each, signature=concept.signature))
        if each.ban and concept is not None:
            pieces = _other_pieces(concept, info)
            resolved += [Correction(piece.id, ban=True, signature=piece.signature) for piece in pieces]
    return merged(resolved)


def applied(info: RunInfo, keys: Sequence[str]) -> tuple[Correction, ...]:
    """The run's edits of the concepts with these ids or names."""
    edits = {key: each for each in info.edits for key in (each.name, each.id) if key}
    for key in set(keys) - edits.keys():
        if not edits:
            raise AntehocError(
                f"{key!r} cannot be taken back: this run has no names, bans or forbidden pairs."
            )
        raise unknown("edited concept", key, edits)
    return tuple(edits[key] for key in keys)


def drawn_ban(run: Run, name: str, marked: Sequence[Marked], extractor: FeatureExtractor) -> Correction:
    """The ban of a thing that is no concept, from boxes around it."""
    if not run.info.method.local_concepts:
        raise AntehocError("Only a model of --method parts can ban what boxes show.")
    patch = typical_boxed_patch(extractor.focused(run.net.focus), marked)
    return Correction(
        drawn_id(marked), name or None, ban=True, signature=to_signature(patch, run.info.feature_space)
    )


def drawn_id(marked: Sequence[Marked]) -> str:
    return f"boxes/{subject_hash(marked)[:8]}"


def _other_pieces(concept: Concept, info: RunInfo) -> list[Concept]:
    """The rest of a mark of which the concept is a piece."""
    marks = [each.concepts for each in info.findings if each.kind == "stamp" and concept.id in each.concepts]
    return [
        part
        for part in Concepts(info.concepts).parts
        if part != concept and any(part.id in ids for ids in marks)
    ]


def carried_over(
    review: Review, settings: Settings, backbone: Backbone, attributes: Attributes | None
) -> tuple[Correction, ...]:
    """A review's corrections for a new training, under ids that its own concepts will not have."""
    method, given = method_named(settings.method), Concepts.from_sources(attributes).ids
    spaces = set()  # the names of the feature space in which the training seeks its concepts
    if method.local_concepts and settings.tune != "scratch":
        spaces = {settings.backbone, feature_space(backbone, settings.backbone, published=True)}
    corrections = []
    for each in _standing(review):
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


def _standing(review: Review) -> tuple[Correction, ...]:
    """The corrections that hold after its last stage."""
    standing: tuple[Correction, ...] = ()
    for stage in review.stages():
        standing = without((*standing, *stage.concepts), stage.undone)
        if any(each.purpose != "subject" for each in stage.drawings):
            log.warning("The review's boxes are not used in a new training. Apply them with edit --review.")
    return standing


def _where_found(space: str) -> str:
    if not space:
        return "can be found again only with it among the --attributes."
    if "@" in space:
        return (
            "can be found again only by the very weights of its run's backbone, which this training "
            "does not start from. Use edit on that run, or review the new one."
        )
    return f"can be found again only with --method parts and --backbone {space}, not trained from scratch."
