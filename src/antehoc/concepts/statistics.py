"""How each concept behaves on the training images, and which of them show it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from antehoc.concepts.concept import Concept
from antehoc.concepts.examples import Sighting, make_examples
from antehoc.concepts.signatures import to_signature
from antehoc.data.dataset import Dataset
from antehoc.data.sampling import balanced_rows
from antehoc.evaluation.metrics import answer_weights, familiarity
from antehoc.features.geometry import peak_positions
from antehoc.model.encoders import PartEncoder
from antehoc.model.predictor import Engine
from antehoc.system.arrays import Floats

SURVEYED_IMAGES = 2_500  # or 8 a class if that is more
SHOWN = 0.5  # an image shows a concept from this activation on
EDGE = 0.1  # of the image's side
RESTATES = 0.95
LEAST_COOCCURRENCE = 0.05
STRONGEST = 5
WEAKER = (0.9, 0.3, 0.6)  # the ranks of further examples, as shares of the images that show a trace of it
MOST_USERS = 2  # classes that are sure of an example
MANY_CONCEPTS = 600  # beyond this, only the strongest examples are kept
UNFAMILIAR = 0.3  # of the evidence that a typical training image has


class Statistics(NamedTuple):
    concepts: tuple[Concept, ...]
    evidence: Floats  # (classes, concepts): mean contribution on the images that get the class as answer
    familiar_from: float


def concept_statistics(engine: Engine, train: Dataset, concepts: Sequence[Concept]) -> Statistics:
    """Fill in the concepts' statistics, examples and signatures."""
    train = train.take(balanced_rows(train.labels, max(SURVEYED_IMAGES, 8 * len(train.classes)), 0))
    evidence, answers = np.zeros((len(train.classes), len(concepts))), np.zeros(len(train.classes))
    activations, familiar = np.zeros((len(train), len(concepts)), np.float32), np.zeros(len(train))
    at_edge, done = np.zeros(len(concepts)), 0
    for outputs in engine.read(train.pictures, maps=True):
        batch = slice(done, done := done + len(outputs.logits))
        activations[batch], familiar[batch] = outputs.activations, familiarity(outputs)
        visible = (outputs.activations >= SHOWN).nonzero()
        np.add.at(
            at_edge, visible[1], (np.abs(peak_positions(outputs.maps[visible]) - 0.5) > 0.5 - EDGE).any(-1)
        )
        np.add.at(evidence, outputs.logits.argmax(1), answer_weights(outputs) * outputs.activations)
        np.add.at(answers, outputs.logits.argmax(1), 1)
    shown = activations >= SHOWN
    sizes = np.bincount(train.labels, minlength=len(train.classes))[:, None]
    together = np.stack([shown[train.labels == label].sum(0) for label in range(len(sizes))])
    shares, matches = together / sizes.clip(min=1), 2 * together / (sizes + shown.sum(0)).clip(min=1)
    border_shares = at_edge / shown.sum(0).clip(min=1)

    evidence /= answers.clip(min=1)[:, None]
    extra = len(WEAKER) if len(concepts) <= MANY_CONCEPTS else 0
    rows = [
        _example_rows(column, train.labels, users, extra)
        for column, users in zip(activations.T, evidence.T, strict=True)
    ]
    sightings, signatures = _revisit(engine, train, rows)
    examples = make_examples(train, sightings, len(concepts))
    described = tuple(
        replace(
            concept,
            signature=signatures[index] if concept.kind == "discovered" else "",
            presence=round(float(shown[:, index].mean()), 4),
            border_share=round(float(border_shares[index]), 4),
            class_match=round(float(matches[:, index].max()), 4),
            restates=train.classes[matches[:, index].argmax()]
            if matches[:, index].max() >= RESTATES
            else None,
            cooccurrence={
                int(label): round(float(shares[label, index]), 3)
                for label in np.flatnonzero(shares[:, index] >= LEAST_COOCCURRENCE)
            },
            examples=examples[index],
        )
        for index, concept in enumerate(concepts)
    )
    familiar_from = max(UNFAMILIAR * float(np.median(familiar)), 1e-6)
    return Statistics(described, evidence, familiar_from)


def _example_rows(
    activations: Floats, labels: NDArray[np.int64], users: Floats, extra: int
) -> NDArray[np.int64]:
    """The strongest images, then `extra` more: one of each class that uses the concept, and weaker ones."""
    order = np.argsort(-activations, kind="stable")[: max(np.count_nonzero(activations), 1)]
    ranks = list(range(min(STRONGEST, len(order))))
    for label in np.argsort(-users)[: min(np.count_nonzero(users > 0), MOST_USERS)]:
        ranks += np.flatnonzero(labels[order] == label)[:1].tolist()
    visible = min(max(int((activations >= SHOWN / 2).sum()), STRONGEST + extra), len(order))
    ranks += [int(STRONGEST + share * (visible - STRONGEST)) for share in WEAKER if visible > STRONGEST]
    return order[sorted(list(dict.fromkeys(ranks))[: STRONGEST + extra])]


def _revisit(
    engine: Engine, train: Dataset, rows: Sequence[NDArray[np.int64]]
) -> tuple[list[Sighting], list[str]]:
    """The maps of each concept's example images and, for parts, the mean of its strongest patches."""
    wanted: dict[int, list[tuple[int, int]]] = {}
    for concept, its_rows in enumerate(rows):
        for rank, row in enumerate(its_rows.tolist()):
            wanted.setdefault(row, []).append((concept, rank))
    pictures = [train.pictures[row] for row in wanted]
    seen_in = (
        pair
        for each in engine.read(pictures, maps=True)
        for pair in zip(each.activations, each.maps, strict=True)
    )
    sightings = [
        Sighting(row, concept, rank, float(activations[concept]), maps[concept].copy())
        for (row, uses), (activations, maps) in zip(wanted.items(), seen_in, strict=True)
        for concept, rank in uses
    ]
    if not isinstance(engine.net.encoder, PartEncoder):
        return sightings, [""] * len(rows)
    strongest: dict[int, list[Sighting]] = {}
    for sighting in sightings:
        if sighting.rank < STRONGEST:
            strongest.setdefault(sighting.row, []).append(sighting)
    typical = torch.zeros(len(rows), engine.net.backbone.width)
    features = engine.features([train.pictures[row] for row in strongest])
    images = (patches for each in features for patches in each.patches.flatten(1, 2).cpu())
    for seen, patches in zip(strongest.values(), images, strict=True):
        for each in seen:
            typical[each.concept] += patches[each.heat.argmax()].float() / min(
                len(rows[each.concept]), STRONGEST
            )
    return sightings, [to_signature(patch) for patch in typical]
