"""Carrying out bans and forbidden pairs on a trained network."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from antehoc.concepts.concept import Concept
from antehoc.concepts.corrections import Correction
from antehoc.config import Method
from antehoc.data.dataset import Dataset
from antehoc.methods.parts.bans import ban, lost_to_bans
from antehoc.methods.parts.candidates import Inheritance
from antehoc.methods.parts.fitting import fit_parts
from antehoc.methods.parts.patches import Patches
from antehoc.methods.parts.tuning import part_heads
from antehoc.model.network import ConceptNet
from antehoc.model.predictor import Engine
from antehoc.storage.run_info import RunInfo
from antehoc.training.loop import Session
from antehoc.training.recipes import calibrate_heads, refit_bottleneck

CANNOT_BAN: dict[Method, str] = {
    "sarkar": "its answer comes from the reference head, which no ban can reach",
    "senn": "its weights come from a network that sees the whole image, whatever is banned",
}


def refit(
    net: ConceptNet, info: RunInfo, dataset: Dataset, new: Sequence[Correction], session: Session
) -> list[Concept | None]:
    """Change `net` in place. Returns, for each of its concepts, the one of `card` that it continues, if any.

    `card.edits` already includes `new`.
    """
    engine = Engine(net, session.workers)
    if net.method == "cbm":
        refit_bottleneck(engine, dataset, info.settings, info.edits)
        calibrate_heads(engine, dataset.split("val"))
        return list(info.concepts)

    patches, train, given = Patches(engine), dataset.split("train"), len(net.concept_groups)
    encoder, classifier = part_heads(net)
    settled, ids = classifier.allowed.clone(), [concept.id for concept in info.concepts]
    if signatures := [each.signature for each in new if each.ban and each.signature]:
        ban(patches, train, signatures)
        # Whoever named a concept has seen it as a thing of its own.
        named = settled.new_tensor([concept.name is not None for concept in info.concepts[given:]])
        lost = lost_to_bans(patches, train) & ~named
        # A stamp's letters and its corner are unlike as patches, yet one thing.
        pieces = [ids.index(key) for key in _same_stamp(info, new) if ids.index(key) >= given]
        if rest := [info.concepts[place].signature for place in pieces if not lost[place - given]]:
            ban(patches, train, rest)
        settled[:, given:] &= ~lost
        settled[:, pieces] = False
    for each in new:
        settled[each.barred(info.classes), ids.index(each.id)] = False
    vacant = (settled != classifier.allowed).any(1)
    parts = settled[:, given:].any(0).nonzero()[:, 0]
    inherited = Inheritance(
        encoder.anchors[parts], torch.cat([settled[:, :given], settled[:, given + parts]], 1), vacant
    )
    origins = fit_parts(
        patches,
        dataset,
        replace(info.settings.for_frozen_stage(), tune="frozen"),
        session,
        info.edits,
        inherited,
    ).origins
    kept = [info.concepts[given + part] for part in parts.tolist()]
    return [*info.concepts[:given], *(None if origin is None else kept[origin] for origin in origins)]


def _same_stamp(info: RunInfo, corrections: Sequence[Correction]) -> list[str]:
    """The other concepts of each stamp finding that the corrections ban a concept of."""
    banned = {each.id for each in corrections if each.ban}
    stamps = (each.concepts for each in info.findings if each.kind == "stamp" and banned & set(each.concepts))
    return [key for concepts in stamps for key in concepts if key not in banned]
