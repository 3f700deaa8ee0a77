"""95% intervals. Images of one group, such as a patient, count as one draw."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from antehoc.evaluation.metrics import placements
from antehoc.system.arrays import Floats

Z = 1.96
RESAMPLES = 200

Interval = tuple[float, float]
Groups = NDArray[np.int64]


@dataclass(frozen=True)
class Lead:
    """By how much one share exceeds another on the same images."""

    difference: float
    interval: Interval

    @property
    def is_clear(self) -> bool:
        return self.interval[0] > 0 or self.interval[1] < 0


def share_interval(hits: NDArray[Any], groups: Groups, strata: Groups | None = None) -> Interval:
    """Wilson's, for as many independent images as these are worth. Any `strata` count alike."""
    share, weights, influence = _mean(hits, strata)
    return _wilson(share, weights, influence, groups)


def lead(
    first: NDArray[np.bool_], second: NDArray[np.bool_], groups: Groups, strata: Groups | None = None
) -> Lead:
    """One imagined image in favour of each keeps a few differing ones from passing for a win."""
    difference, weights, influence = _mean(first.astype(float) - second, strata)
    reach = Z * math.sqrt(_variance(influence, groups) + 2 * weights.max() ** 2)
    return Lead(difference, (max(difference - reach, -1), min(difference + reach, 1)))


def auc_interval(scores: Floats, is_positive: NDArray[np.bool_], groups: Groups) -> Interval:
    """From DeLong's variance."""
    area, weights, influence = _mean(placements(scores, is_positive), is_positive.astype(np.int64))
    return _wilson(area, weights, 2 * influence, groups, most=3)


def bootstrapped(figure: Callable[[Floats], float], groups: Groups) -> Interval:
    """`figure` takes how often each image is drawn."""
    rng, groups = np.random.default_rng(0), np.unique(groups, return_inverse=True)[1]
    count = groups.max() + 1
    draws = [
        figure(rng.multinomial(count, np.full(count, 1 / count))[groups].astype(float))
        for _ in range(RESAMPLES)
    ]
    low, high = np.nanquantile(draws, [0.025, 0.975]).tolist()
    return low, high


def _mean(values: NDArray[Any], strata: Groups | None) -> tuple[float, Floats, Floats]:
    """The mean of the strata's means, each image's weight in it, and by how much each moves it."""
    places = np.zeros(len(values), int) if strata is None else np.unique(strata, return_inverse=True)[1]
    sizes = np.bincount(places)
    means = np.bincount(places, values) / sizes
    weights = 1 / (len(sizes) * sizes[places])
    return float(means.mean()), weights, weights * (values - means[places])


def _variance(influence: Floats, groups: Groups) -> float:
    sums = np.bincount(np.unique(groups, return_inverse=True)[1], influence)
    return float(sums @ sums * len(sums) / max(len(sums) - 1, 1))


def _wilson(share: float, weights: Floats, influence: Floats, groups: Groups, most: float = 1) -> Interval:
    """An image is worth at `most` so many coin flips."""
    variance = _variance(influence, groups)
    # Without any variation, only the number of groups tells how much has been seen.
    worth = (
        share * (1 - share) / variance
        if variance > 1e-12
        else 1 / np.square(np.bincount(groups, weights)).sum()
    )
    worth = min(worth, len(weights) * most)
    centre = (share + Z**2 / (2 * worth)) / (1 + Z**2 / worth)
    reach = Z * math.sqrt(share * (1 - share) / worth + Z**2 / (4 * worth**2)) / (1 + Z**2 / worth)
    return max(float(centre - reach), 0.0), min(float(centre + reach), 1.0)
