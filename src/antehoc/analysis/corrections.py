"""Matching what a person asks for, in flags or a review file, with a run's concepts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import torch

from antehoc.analysis.concepts import Concepts
from antehoc.errors import AntehocError, unknown
from antehoc.nn.encoders import PartEncoder
from antehoc.nn.network import ConceptNet
from antehoc.nn.signatures import from_signature
from antehoc.progress import log
from antehoc.results import Concept
from antehoc.review import Correction, Review, merged
from antehoc.storage.card import Card

SAME_THING = 0.7  # the cosine between two signatures


def requested(
    card: Card,
    ban: Iterable[str],
    rename: Mapping[str, str],
    forbid: Iterable[tuple[str, str]],
    review: Review | None,
) -> tuple[Correction, ...]:
    """The corrections by concept id, checked against the run."""
    concepts, asked = Concepts(card.concepts), []
    if review is not None:
        if review.run not in (card.id, *card.ancestors):
            raise AntehocError(
                f"The review is of another run ({review.run}; this one is {card.id}). "
                "Edit that run, or carry the review to a new training with train --review."
            )
        # A review of an earlier run may speak of concepts that an edit has removed since.
        present = {concept.id for concept in concepts}
        gone = {each.id for each in card.edits} | {f"c{number + 1}" for number in range(card.concepts_made)}
        open_points = (each for each in review.concepts if each not in card.edits)
        asked += [each for each in open_points if each.id in present or each.id not in gone]
    asked += [Correction(key, ban=True) for key in ban]
    asked += [Correction(key, name=name) for key, name in rename.items()]
    asked += [Correction(key, forbid=(name,)) for key, name in forbid]
    resolved = []
    for each in asked:
        concept = concepts[concepts.position(each.id)]
        if each.name is not None and not each.name.strip():
            raise AntehocError(f"The new name of {each.id} is empty. Write it as CONCEPT=NAME.")
        for name in set(each.forbid) - set(card.classes):
            raise unknown("class", name, card.classes)
        resolved.append(replace(each, id=concept.id, signature=concept.signature))
    return merged(resolved)


def carried_over(
    review: Review, backbone: str, attributes: Sequence[str], *, parts: bool
) -> tuple[Correction, ...]:
    """A review's corrections for a new training, under ids that its own concepts will not have."""
    corrections = []
    for each in review.concepts:
        if each.signature and parts and review.backbone == backbone:
            corrections.append(replace(each, id=each.id if "/" in each.id else f"{review.run}/{each.id}"))
        elif not each.signature and each.id in attributes:
            corrections.append(each)
        else:
            needs = (
                f"--method parts and --backbone {review.backbone}"
                if each.signature
                else "it among the --attributes"
            )
            raise AntehocError(
                f"The review's concept {each.name or each.id} can be found again only with {needs}."
            )
    return merged(corrections)


def named(
    concepts: Sequence[Concept], corrections: Sequence[Correction], net: ConceptNet
) -> tuple[Concept, ...]:
    """The concepts with the names of the corrections: by id, or else by the nearest signature."""
    result = {concept.id: concept for concept in concepts}
    for each in corrections:
        if each.name is None or (each.ban and each.id not in result):
            continue
        target = each.id if each.id in result else _nearest(each, list(result.values()), net)
        if target is None:
            log.warning("No concept of this model is like %r, so that name is not used.", each.name)
        else:
            result[target] = replace(result[target], name=each.name.strip(), suggestion=None)
    return tuple(result.values())


def _nearest(correction: Correction, concepts: Sequence[Concept], net: ConceptNet) -> str | None:
    unnamed = [concept for concept in concepts if concept.signature and concept.name is None]
    if not unnamed or not correction.signature or not isinstance(net.encoder, PartEncoder):
        return None
    directions = torch.stack([from_signature(concept.signature, net.encoder) for concept in unnamed])
    cosine, place = (directions @ from_signature(correction.signature, net.encoder)).max(0)
    return unnamed[place].id if cosine >= SAME_THING else None
