"""Anchors: typical patches of each class, from which the concepts are chosen.

The dictionary does the job of the paper's decoder: it ties concepts to what is in the images.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from antehoc.data.dataset import Dataset
from antehoc.data.sampling import balanced_rows
from antehoc.methods.parts.patches import Patches
from antehoc.system.progress import track

ANCHORS_PER_CLASS = 48
PATCHES_PER_CLASS = 24_000
MOST_ANCHORS = 4_000  # with many classes each keeps only its most telling anchors, but no fewer than:
FEWEST_PER_CLASS = 7
BACKGROUND_PATCHES = 32_000
SAME = 0.9  # directions with a larger cosine are one concept
ITERATIONS = 8


class Dictionary(NamedTuple):
    anchors: Tensor  # (anchors, width), of unit length
    spreads: Tensor  # (anchors,): how widely an anchor's best matches scatter over an image


@torch.no_grad()
def build_dictionary(patches: Patches, train: Dataset, seed: int) -> Dictionary:
    """Cluster each class's patches, then merge what several classes have in common."""
    classes = np.unique(train.labels).tolist()
    quota = max(MOST_ANCHORS // len(classes), FEWEST_PER_CLASS)
    background = None
    if quota < ANCHORS_PER_CLASS:
        others = train.take(
            balanced_rows(train.labels, len(train), seed)[: BACKGROUND_PATCHES // patches.count]
        )
        background = torch.cat(list(patches.stream(others.pictures)))

    def of_class(label: int) -> Dictionary:
        rng = np.random.default_rng([seed, label])
        rows = rng.permutation(np.flatnonzero(train.labels == label))[
            : max(PATCHES_PER_CLASS // patches.count, 8)
        ]
        units = torch.cat(list(patches.stream([train.pictures[row] for row in rows])))
        anchors = _cluster(units.flatten(0, 1), rng)
        cosines = (units @ anchors.T).float()
        spreads = _spreads(cosines, patches.rows, patches.columns)
        if background is not None:
            deviation, mean = torch.std_mean((background @ anchors.T).amax(1).float(), 0)
            contrast = (cosines.amax(1).mean(0) - mean) / (deviation + 0.02)
            best = (contrast * (1 - spreads)).argsort(descending=True)[:quota]
            anchors, spreads = anchors[best], spreads[best]
        return Dictionary(anchors.float().cpu(), spreads.cpu())

    def work(mine: Sequence[int]) -> list[Dictionary]:
        return [of_class(label) for label in track(mine, "Finding parts", len(mine))]

    found = patches.workers.share(classes, work)
    anchors, spreads = (torch.cat(column).to(patches.workers.device) for column in zip(*found, strict=True))
    groups = same_groups(anchors)
    sizes = groups.bincount()
    return Dictionary(
        functional.normalize(
            anchors.new_zeros(len(sizes), patches.width).index_add(0, groups, anchors), dim=1
        ),
        spreads.new_zeros(len(sizes)).index_add(0, groups, spreads) / sizes,
    )


def random_dictionary(patches: Patches, count: int, seed: int) -> Dictionary:
    """Directions that owe nothing to the images, as a control. None is charged for scattering."""
    directions = torch.from_numpy(np.random.default_rng(seed).standard_normal((count, patches.width)))
    anchors = functional.normalize(directions.float(), dim=1).to(patches.workers.device)
    return Dictionary(anchors, anchors.new_zeros(count))


def same_groups(directions: Tensor) -> Tensor:
    """A group number for each unit direction. Groups form around the best connected ones, so none chains."""
    close = torch.cat([some @ directions.T > SAME for some in directions.split(1024)]).cpu().numpy()
    np.fill_diagonal(close, True)
    groups = np.full(len(close), -1)
    for centre in np.argsort(-close.sum(1), kind="stable"):
        if groups[centre] < 0:
            groups[close[centre] & (groups < 0)] = centre
    return torch.from_numpy(np.unique(groups, return_inverse=True)[1]).to(directions.device)


def _cluster(units: Tensor, rng: np.random.Generator) -> Tensor:
    """Spherical k-means over the patches that are not hidden."""
    visible = units.any(1)
    units = units[visible] if visible.any() else units
    centres = units[rng.permutation(len(units))[: min(ANCHORS_PER_CLASS, (len(units) + 3) // 4)]]
    for _ in range(ITERATIONS):
        cosines = centres @ units.T
        members = (cosines == cosines.amax(0)).to(units.dtype)
        centres = functional.normalize((members @ units).float() + 1e-3 * centres, dim=1).to(units.dtype)
    return centres


def _spreads(cosines: Tensor, rows: int, columns: int) -> Tensor:
    """The deviation of each anchor's heat around its centre, in image sides, over its best images."""
    places = torch.cartesian_prod(torch.arange(rows) / rows, torch.arange(columns) / columns).to(cosines)
    heat = (cosines.transpose(1, 2) / 0.05).softmax(2)  # (images, anchors, patches)
    scatter = (heat @ places.square() - (heat @ places).square()).sum(2).clamp(min=0).sqrt()
    return scatter.gather(0, cosines.amax(1).topk(min(8, len(cosines)), 0).indices).mean(0)
