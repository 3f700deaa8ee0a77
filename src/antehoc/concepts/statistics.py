"""How each concept behaves on the training images, and which of them show it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from antehoc.concepts.bank import Concepts
from antehoc.concepts.concept import Concept
from antehoc.concepts.examples import Sighting, make_examples
from antehoc.concepts.signatures import to_signature
from antehoc.data.dataset import Dataset
from antehoc.data.sampling import balanced_rows
from antehoc.features.backbone import Features
from antehoc.features.extractor import FeatureExtractor
from antehoc.features.geometry import patch_places, peak_positions
from antehoc.model.predictor import Predictor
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
    concepts: Concepts
    evidence: Floats  # (classes, concepts): mean contribution on the images that get the class as answer
    familiar_from: float


def concept_statistics(
    predictor: Predictor, train: Dataset, concepts: Concepts, space: str | None
) -> Statistics:
    """Fill in the concepts' statistics and examples, and in a feature `space` their signatures."""
    train = train.take(balanced_rows(train.labels, max(SURVEYED_IMAGES, 8 * len(train.classes)), 0))
    evidence, answers = np.zeros((len(train.classes), len(concepts))), np.zeros(len(train.classes))
    activations, familiarity = np.zeros((len(train), len(concepts)), np.float32), np.zeros(len(train))
    has_evidence = np.zeros(len(train), dtype=bool)
    at_edge, done = np.zeros(len(concepts)), 0
    for outputs in predictor.outputs(train.pictures, maps=True):
        batch = slice(done, done + len(outputs.logits))
        done = batch.stop
        activations[batch], familiarity[batch] = outputs.activations, outputs.familiarity
        has_evidence[batch] = outputs.answers != predictor.net.task.normal
        images, visible = (outputs.activations >= SHOWN).nonzero()
        off_centre = np.abs(peak_positions(outputs.maps[images, visible]) - 0.5).max(-1)
        np.add.at(at_edge, visible, off_centre > 0.5 - EDGE)
        np.add.at(evidence, outputs.answers, outputs.contributions)
        np.add.at(answers, outputs.answers, 1)
    evidence /= answers.clip(min=1)[:, None]

    extra = len(WEAKER) if len(concepts) <= MANY_CONCEPTS else 0
    rows = [
        _example_rows(column, train.labels, users, extra)
        for column, users in zip(activations.T, evidence.T, strict=True)
    ]
    sightings = _sightings(predictor, train, rows)
    examples = make_examples(train, sightings, len(concepts), predictor.extractor.geometry)
    patches = (
        None if space is None else _typical_patches(predictor.extractor, train, sightings, len(concepts))
    )
    described = []
    for index, concept in enumerate(concepts):
        concept = _with_shares(concept, activations[:, index] >= SHOWN, at_edge[index], train)
        if space and patches is not None and concept.kind != "given":
            concept = replace(concept, signature=to_signature(patches[index], space))
        described.append(replace(concept, examples=examples[index]))
    typical = float(np.median(familiarity[has_evidence])) if has_evidence.any() else 0.0
    familiar_from = max(UNFAMILIAR * typical, 1e-6)
    return Statistics(Concepts(described), evidence, familiar_from)


def _with_shares(concept: Concept, shown: NDArray[np.bool_], at_edge: float, train: Dataset) -> Concept:
    """`shown` says which images show the concept."""
    sizes = np.bincount(train.labels, minlength=len(train.classes))
    together = np.bincount(train.labels[shown], minlength=len(train.classes))
    shares = together / sizes.clip(min=1)
    matches = 2 * together / (sizes + shown.sum()).clip(min=1)  # F1 with each class
    frequent = np.flatnonzero(shares >= LEAST_COOCCURRENCE).tolist()
    return replace(
        concept,
        presence=round(float(shown.mean()), 4),
        border_share=round(float(at_edge / max(shown.sum(), 1)), 4),
        class_match=round(float(matches.max()), 4),
        restates=train.classes[matches.argmax()] if matches.max() >= RESTATES else None,
        cooccurrence={label: round(float(shares[label]), 3) for label in frequent},
    )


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


def _sightings(predictor: Predictor, train: Dataset, rows: Sequence[NDArray[np.int64]]) -> list[Sighting]:
    """Each concept's map in each of its example images."""
    wanted = defaultdict(list)
    for concept, its_rows in enumerate(rows):
        for rank, row in enumerate(its_rows.tolist()):
            wanted[row].append((concept, rank))
    batches = predictor.outputs([train.pictures[row] for row in wanted], maps=True)
    images = (pair for outputs in batches for pair in zip(outputs.activations, outputs.maps, strict=True))
    return [
        Sighting(row, concept, rank, float(activations[concept]), maps[concept].copy())
        for (row, uses), (activations, maps) in zip(wanted.items(), images, strict=True)
        for concept, rank in uses
    ]


def _typical_patches(
    extractor: FeatureExtractor, train: Dataset, sightings: Sequence[Sighting], concepts: int
) -> Tensor:
    """For each concept, the mean of the patches at its strongest sightings."""
    strongest = defaultdict(list)
    for sighting in sightings:
        if sighting.rank < STRONGEST:
            strongest[sighting.row].append(sighting)
    sums, counts = torch.zeros(concepts, extractor.backbone.width), torch.zeros(concepts, 1)
    batches = extractor.features([train.pictures[row] for row in strongest])
    for seen, features in zip(
        strongest.values(), chain.from_iterable(map(Features.each, batches)), strict=True
    ):
        patches, places = features.patches.flatten(0, 2).cpu(), features.places[0].cpu()
        for sighting in seen:
            peak = patch_places(*sighting.heat.shape)[sighting.heat.argmax()]
            distances = (places - peak).norm(dim=1) + ~features.visible.flatten().cpu()
            sums[sighting.concept] += patches[distances.argmin()]
            counts[sighting.concept] += 1
    return sums / counts
