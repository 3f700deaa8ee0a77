"""Samples in which every class has its say."""

import numpy as np
from numpy.typing import NDArray

from antehoc.data.dataset import Dataset

FEWEST_A_CLASS = 8


def balanced_sample(dataset: Dataset, images: int) -> Dataset:
    """So many images, or more where that would leave each class too few."""
    return dataset.take(sample_rows(dataset.labels, images))


def sample_rows(labels: NDArray[np.int64], images: int) -> NDArray[np.int64]:
    """The rows of `balanced_sample`."""
    return balanced_rows(labels, max(images, FEWEST_A_CLASS * len(np.unique(labels))), 0)


def balanced_rows(labels: NDArray[np.int64], most: int, seed: int) -> NDArray[np.int64]:
    """At most `most` rows, in order, with every class as large as it can evenly be."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    class_starts = np.searchsorted(labels[by_class], labels[by_class])
    place_in_class = np.arange(len(labels)) - class_starts
    return np.sort(by_class[np.argsort(place_in_class, kind="stable")[:most]])
