"""Keeping people's names on the concepts that they were meant for, and on no others."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from antehoc.concepts.concept import Concept
from antehoc.concepts.corrections import Correction
from antehoc.concepts.signatures import from_signature
from antehoc.methods.interface import Revision
from antehoc.model.network import Network
from antehoc.storage.run_info import RunInfo
from antehoc.system.progress import log

# Cosines between two signatures. Chosen by eye on the crops of creatures.
SAME_THING = 0.7
SAME_THING_CUT_OUT = 0.5  # a patch changes much when it is enlarged and loses its surroundings


def named(
    concepts: Sequence[Concept], corrections: Sequence[Correction], net: Network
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


def _nearest(correction: Correction, concepts: Sequence[Concept], net: Network) -> str | None:
    unnamed = [concept for concept in concepts if concept.signature and concept.name is None]
    if not unnamed or not correction.signature:
        return None
    directions = torch.stack([from_signature(concept.signature, net) for concept in unnamed])
    cosine, place = (directions @ from_signature(correction.signature, net)).max(0)
    return unnamed[place].id if cosine >= SAME_THING else None


def without_stale_names(old: RunInfo, new: RunInfo, net: Network, revision: Revision) -> RunInfo:
    """Take names and suggestions off the concepts that a refit has made something else.

    A named concept's direction is held, so it can change only with what the model sees.
    """
    sees_otherwise = revision.moves_focus or any(each.ban for each in revision.removals)
    least = SAME_THING_CUT_OUT if revision.moves_focus else SAME_THING
    before = {concept.id: concept.signature for concept in old.concepts}
    concepts, stale = [], set()
    for concept in new.concepts:
        may_change = concept.suggestion or (concept.name and sees_otherwise)
        if may_change and concept.signature and before.get(concept.id):
            was, now = (from_signature(each, net) for each in (before[concept.id], concept.signature))
            if was @ now < least:
                stale.add(concept.id)
        concepts.append(replace(concept, name=None, suggestion=None) if concept.id in stale else concept)
    edits = (replace(each, name=None) if each.id in stale else each for each in new.edits)
    return replace(
        new, concepts=tuple(concepts), edits=tuple(each for each in edits if each.name or each.removes)
    )
