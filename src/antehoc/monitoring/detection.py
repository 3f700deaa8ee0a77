"""The tests that tell a change from chance."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import stats

from antehoc.system.arrays import Floats

FALSE_ALARMS = 0.025  # in all, shared equally by the six kinds of test
LEVEL = FALSE_ALARMS / 6
LEAST_DIFFERENCE = 0.05  # in a share of the images; among very many, any difference would be beyond chance
TAIL = 0.02  # of the training images, at each end of a measure of looks
NEIGHBOURHOODS = (8, 14, 24, 40)
SHUFFLES = 1_000


class Shift(NamedTuple):
    """One share that differs between old and new images."""

    column: int
    before: float
    now: float
    chance: float  # of so large a difference, in any of the columns


class Crowd(NamedTuple):
    """New images that are more like each other than like any training image."""

    rows: list[int]  # the most central first
    parts: list[int]  # which of each image's vectors it is
    chance: float


def shifts(old: NDArray[np.int64], old_images: int, new: NDArray[np.int64], new_images: int) -> list[Shift]:
    """Of counts, by Fisher's exact test and Bonferroni's correction; the clearest first."""
    drawn = stats.hypergeom(old_images + new_images, old + new, new_images)
    chances = (2 * len(old) * np.minimum(drawn.cdf(new), drawn.sf(new - 1))).clip(max=1)
    before, now = old / old_images, new / new_images
    clear = np.flatnonzero((chances < LEVEL) & (np.abs(now - before) >= LEAST_DIFFERENCE))
    return [
        Shift(int(at), float(before[at]), float(now[at]), float(chances[at]))
        for at in clear[np.argsort(chances[clear])]
    ]


def in_tails(old: Floats, new: Floats) -> list[NDArray[np.bool_]]:
    """For both, (images, 2 * measures): whether each measure is below, or above, nearly all the old ones."""
    low, high = np.quantile(old, [TAIL, 1 - TAIL], axis=0)
    return [np.stack([each < low, each > high], 2).reshape(len(each), -1) for each in (old, new)]


def crowd(old: Floats, new: Floats) -> Crowd | None:
    """Both are (images, a few, width). Were they alike, an image's neighbours would be new by chance."""
    vectors = torch.from_numpy(np.concatenate([new, old])).float()
    images, parts = vectors.shape[:2]
    likeness = (vectors.flatten(0, 1) @ vectors.flatten(0, 1).T).view(images * parts, images, parts)
    likeness, matches = likeness.max(2)
    sizes = [size for size in NEIGHBOURHOODS if size < images]
    if not sizes:
        return None
    nearest = likeness.topk(max(sizes)).indices.numpy()
    surprises = [-stats.hypergeom(images, len(new), size).logsf(np.arange(size + 1) - 1) for size in sizes]

    def scores(is_new: NDArray[np.bool_]) -> Floats:
        counts = is_new[nearest].cumsum(1, dtype=np.uint8)
        return np.stack([table[counts[:, size - 1]] for size, table in zip(sizes, surprises, strict=True)])

    rng, is_new = np.random.default_rng(0), np.arange(images) < len(new)
    found = scores(is_new)
    chance = (1 + sum(scores(rng.permutation(is_new)).max() >= found.max() for _ in range(SHUFFLES))) / (
        1 + SHUFFLES
    )
    size, centre = np.unravel_index(found.argmax(), found.shape)
    rows = [row for row in nearest[centre, : sizes[size]].tolist() if row < len(new)]
    return Crowd(rows, matches[centre, rows].tolist(), float(chance)) if chance < LEVEL else None
