"""Anchors: typical patches of each class, from which the concepts are chosen.

The dictionary does the job of the paper's decoder: it ties concepts to what is in the images.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from antehoc.config import Settings
from antehoc.data.dataset import Dataset
from antehoc.data.sampling import balanced_rows
from antehoc.methods.parts.odd_patches import odd_patches, usual_patches
from antehoc.methods.parts.patches import Patches
from antehoc.methods.parts.recipe import RECIPE
from antehoc.system.progress import track

BACKGROUND_PATCHES = 32_000


class Dictionary(NamedTuple):
    anchors: Tensor  # (anchors, width), of unit length
    spreads: Tensor  # (anchors,): how widely an anchor's best matches scatter over an image


def dictionary_for(
    patches: Patches, train: Dataset, classes: Sequence[int], settings: Settings
) -> Dictionary:
    if settings.random_concepts:
        return random_dictionary(patches, settings.random_concepts, settings.seed)
    return build_dictionary(patches, train, classes, settings.seed)


@torch.no_grad()
def build_dictionary(patches: Patches, train: Dataset, classes: Sequence[int], seed: int) -> Dictionary:
    """Cluster the patches of each of these classes, then merge what several classes have in common.

    Where there is a normal class, the others cluster only the patches that its images lack.
    """
    normal = patches.net.task.normal
    usual = None if normal is None else usual_patches(patches, train, normal, seed)
    quota = max(RECIPE.most_anchors // len(classes), RECIPE.fewest_anchors_per_class)
    background = None
    if quota < RECIPE.anchors_per_class:
        others = balanced_rows(train.labels, len(train), seed)[: BACKGROUND_PATCHES // patches.count]
        background = patches.of_rows(train, others)

    def of_class(label: int) -> Dictionary:
        rng = np.random.default_rng([seed, label])
        rows = rng.permutation(train.rows_of(label))
        units = patches.of_rows(train, rows[: max(RECIPE.clustered_patches // patches.count, 8)])
        clustered = units.flatten(0, 1) if usual is None else odd_patches(patches, train, rows, usual)
        anchors = _cluster(clustered, rng)
        cosines = (units @ anchors.T).float()
        spreads = _spreads(cosines, patches.places.to(cosines))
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
    anchor_sums = anchors.new_zeros(len(sizes), patches.width).index_add(0, groups, anchors)
    spread_sums = spreads.new_zeros(len(sizes)).index_add(0, groups, spreads)
    return Dictionary(functional.normalize(anchor_sums, dim=1), spread_sums / sizes)


def random_dictionary(patches: Patches, count: int, seed: int) -> Dictionary:
    """Directions that owe nothing to the images, as a control. None is charged for scattering."""
    directions = torch.from_numpy(np.random.default_rng(seed).standard_normal((count, patches.width)))
    anchors = functional.normalize(directions.float(), dim=1).to(patches.workers.device)
    return Dictionary(anchors, anchors.new_zeros(count))


def same_groups(directions: Tensor) -> Tensor:
    """A group number for each unit direction. Groups form around the best connected ones, so none chains."""
    close = (
        torch.cat([some @ directions.T > RECIPE.same_concept for some in directions.split(1024)])
        .cpu()
        .numpy()
    )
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
    centres = units[rng.permutation(len(units))[: min(RECIPE.anchors_per_class, (len(units) + 3) // 4)]]
    for _ in range(RECIPE.clustering_rounds):
        cosines = centres @ units.T
        members = (cosines == cosines.amax(0)).to(units.dtype)
        centres = functional.normalize((members @ units).float() + 1e-3 * centres, dim=1).to(units.dtype)
    return centres


def _spreads(cosines: Tensor, places: Tensor) -> Tensor:
    """The deviation of each anchor's heat around its centre, in image sides, over its best images."""
    heat = (cosines.transpose(1, 2) / 0.05).softmax(2)  # (images, anchors, patches)
    scatter = (heat @ places.square() - (heat @ places).square()).sum(2).clamp(min=0).sqrt()
    best_images = cosines.amax(1).topk(min(8, len(cosines)), 0).indices
    return scatter.gather(0, best_images).mean(0)
