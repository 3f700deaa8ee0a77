"""Samples in which every class has its say."""

import numpy as np
from numpy.typing import NDArray


def balanced_rows(labels: NDArray[np.int64], most: int, seed: int) -> NDArray[np.int64]:
    """At most `most` rows, in order, with every class as large as it can evenly be."""
    order = np.random.default_rng(seed).permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    place = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
    return np.sort(order[np.argsort(place, kind="stable")[:most]])
