"""How each concept behaves on the training images, and which of them show it."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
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
from antehoc.data.sampling import balanced_sample
from antehoc.features.geometry import patch_places, peak_positions
from antehoc.model.predictor import Outputs, Predictor
from antehoc.system.arrays import Arrays, Floats
from antehoc.system.progress import track

SURVEYED_IMAGES = 2_500
SHOWN = 0.5  # an image shows a concept from this activation on
EDGE = 0.1  # of the image's side
PLACED_IMAGES = 40  # of those that show a concept, to judge how often it lies at the edge
RESTATES = 0.95
LEAST_COOCCURRENCE = 0.05
STRONGEST = 5
WEAKER = (0.9, 0.3, 0.6)  # the ranks of further examples, as shares of the images that show a trace of it
ILLUSTRATED = 6  # a class's concepts with the most evidence get examples from that class
MANY_CONCEPTS = 600  # beyond this, there are no weaker examples, and one a class in place of two


class Statistics(NamedTuple):
    concepts: Concepts
    evidence: Floats  # (classes, concepts): mean contribution on the images that get the class as answer


class _Places(NamedTuple):
    """Where some concepts lie in the images that were picked for them."""

    sightings: list[Sighting]
    at_edge: dict[int, list[bool]]
    patches: dict[int, list[Tensor]]  # those at the strongest sightings


def concept_statistics(
    predictor: Predictor, train: Dataset, concepts: Concepts, space: str | None, *, only_new: bool = False
) -> Statistics:
    """Fill in the concepts' statistics and examples, and in a feature `space` their signatures.

    With `only_new`, a concept that has examples stays as it is.
    """
    train = balanced_sample(train, SURVEYED_IMAGES)

    def keep(outputs: Outputs, _: slice) -> Arrays:
        return {name: getattr(outputs, name) for name in ("activations", "found", "contributions")}

    found = predictor.gather(train.pictures, keep)
    answered = found["found"].T.astype(np.float32)
    if (weights := predictor.net.classifier.shared_weights()) is None:
        evidence = answered @ found["contributions"]
    else:
        evidence = answered @ found["activations"] * weights.detach().cpu().numpy()
    evidence /= answered.sum(1, keepdims=True).clip(min=1)

    activations, members = found["activations"], train.members
    users = (evidence > 0) & ((-evidence).argsort(1, kind="stable").argsort(1) < ILLUSTRATED)
    rows = {
        column: _example_rows(activations[:, column], members[:, users[:, column]], len(concepts))
        for column, concept in enumerate(concepts)
        if not only_new or not concept.examples
    }
    places = _places(predictor, train, rows, activations >= SHOWN)
    examples = make_examples(train, places.sightings, len(concepts), predictor.extractor.geometry)
    described = list(concepts)
    for column in rows:
        concept = _with_shares(concepts[column], activations[:, column] >= SHOWN, members, train.classes)
        border_share = round(float(np.mean(places.at_edge[column] or [False])), 4)
        if space and concept.kind != "given":
            concept = replace(
                concept, signature=to_signature(torch.stack(places.patches[column]).mean(0), space)
            )
        described[column] = replace(concept, examples=examples[column], border_share=border_share)
    return Statistics(Concepts(described), evidence)


def _with_shares(
    concept: Concept, shown: NDArray[np.bool_], members: NDArray[np.bool_], classes: Sequence[str]
) -> Concept:
    """`shown` says which images show the concept."""
    sizes, together = members.sum(0), members[shown].sum(0)
    shares = together / sizes.clip(min=1)
    matches = 2 * together / (sizes + shown.sum()).clip(min=1)  # F1 with each class
    frequent = np.flatnonzero(shares >= LEAST_COOCCURRENCE).tolist()
    return replace(
        concept,
        presence=round(float(shown.mean()), 4),
        class_match=round(float(matches.max()), 4),
        restates=classes[matches.argmax()] if matches.max() >= RESTATES else None,
        cooccurrence={label: round(float(shares[label]), 3) for label in frequent},
    )


def _example_rows(activations: Floats, of_users: NDArray[np.bool_], concepts: int) -> NDArray[np.int64]:
    """The strongest images, the strongest of each class that uses the concept, and some weaker ones."""
    is_small = concepts <= MANY_CONCEPTS
    order = np.argsort(-activations, kind="stable")[: max(np.count_nonzero(activations), 1)]
    ranks = set(range(min(STRONGEST, len(order))))
    for is_member in of_users[order].T:
        ranks |= set(np.flatnonzero(is_member)[: 1 + is_small].tolist())
    usual = STRONGEST + len(WEAKER)
    visible = min(max(int((activations >= SHOWN / 2).sum()), usual), len(order))
    for share in WEAKER if is_small and visible > STRONGEST else ():
        if len(ranks) < usual or share == WEAKER[0]:
            ranks.add(int(STRONGEST + share * (visible - STRONGEST)))
    return order[sorted(ranks)]


def _places(
    predictor: Predictor, train: Dataset, rows: Mapping[int, NDArray[np.int64]], shown: NDArray[np.bool_]
) -> _Places:
    """`rows` has each concept's example images, in rank order."""
    examples, placed = defaultdict(list), defaultdict(list)
    for column, its_rows in rows.items():
        for rank, row in enumerate(its_rows.tolist()):
            examples[row].append((column, rank))
        showing = np.flatnonzero(shown[:, column])
        for row in showing[:: max(math.ceil(len(showing) / PLACED_IMAGES), 1)].tolist():
            placed[row].append(column)
    wanted = sorted(examples.keys() | placed.keys())
    batches = predictor.with_features([train.pictures[row] for row in wanted], maps=True)
    images = (
        each
        for features, outputs in batches
        for each in zip(features.each(), outputs.activations, outputs.maps, strict=True)
    )
    found = _Places([], defaultdict(list), defaultdict(list))
    for row, (features, activations, maps) in zip(
        track(wanted, "Picking examples", len(wanted)), images, strict=True
    ):
        off_centre = np.abs(peak_positions(maps[placed[row]]) - 0.5).max(-1)
        for column, distance in zip(placed[row], off_centre.tolist(), strict=True):
            found.at_edge[column].append(distance > 0.5 - EDGE)
        for column, rank in examples[row]:
            found.sightings.append(
                Sighting(row, column, rank, float(activations[column]), maps[column].copy())
            )
            if rank < STRONGEST:
                peak = patch_places(*maps.shape[1:])[maps[column].argmax()]
                found.patches[column].append(
                    features.patches.flatten(0, 2)[features.nearest(peak)].float().cpu()
                )
    return found
