"""The patches that normal images lack. Clustering all of a class's patches would lose a small defect."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from antehoc.data.dataset import Dataset
from antehoc.features.units import cosines_with
from antehoc.methods.parts.patches import Patches
from antehoc.methods.parts.recipe import RECIPE


def usual_patches(patches: Patches, train: Dataset, normal: int, seed: int) -> Tensor | None:
    """A sample of the normal class's patches, from many of its images. None if it has no training image."""
    rng = np.random.default_rng([seed, normal])
    rows = rng.permutation(train.rows_of(normal))[: max(RECIPE.searched_tiles // patches.tiles, 8)]
    if not len(rows):
        return None
    per_image = math.ceil(RECIPE.usual_patches / len(rows))
    sample = [units[rng.permutation(len(units))[:per_image]] for units in patches.each_image(train, rows)]
    return torch.cat(sample)


def odd_patches(patches: Patches, train: Dataset, rows: NDArray[np.int64], usual: Tensor) -> Tensor:
    """Of each image, the few patches that are least like any usual one."""
    odd = []
    for units in patches.each_image(train, rows[: max(RECIPE.searched_tiles // patches.tiles, 8)]):
        likeness = torch.cat([cosines_with(some, usual).amax(1) for some in units.split(1024)]).float()
        likeness[~units.any(1)] = 1  # hidden by a ban
        odd.append(units[likeness.argsort()[: RECIPE.odd_patches]])
    return torch.cat(odd)
