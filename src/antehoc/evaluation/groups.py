"""Figures for each value of a column, such as the site or the device."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from antehoc.data.dataset import Dataset, spelled
from antehoc.data.metadata import categories, column_groups
from antehoc.evaluation import metrics
from antehoc.evaluation.intervals import Interval, share_interval
from antehoc.system.arrays import Floats

SMALLEST_GROUP = 10  # a smaller one is the worst only where all are


@dataclass(frozen=True)
class ValueFigures:
    """The images that have one value."""

    value: str
    images: int
    accuracy: float
    balanced_accuracy: float
    class_images: dict[str, int]
    class_accuracy: dict[str, float]
    interval: Interval | None = None  # of the accuracy
    class_intervals: dict[str, Interval] = field(default_factory=dict)


@dataclass(frozen=True)
class Group:
    """The images of one class and one value."""

    label: str
    value: str
    images: int
    accuracy: float
    interval: Interval | None = None


@dataclass(frozen=True)
class Dependence:
    """How far a concept follows the column among images of one class."""

    concept: str
    dependence: float  # from 0 to 1
    strongest_in: str  # the value


@dataclass(frozen=True)
class ColumnFigures:
    values: list[ValueFigures]
    worst_group: Group
    concepts: list[Dependence]  # the most dependent first


def column_figures(
    dataset: Dataset, title: str, found: NDArray[np.bool_], activations: Floats, ids: list[str]
) -> ColumnFigures:
    values, places = categories(dataset.metadata[title])
    figures = value_figures(dataset, title, found)
    dependence, strongest = _dependence(activations, dataset.labels, places)
    concepts = [
        Dependence(ids[column], round(float(dependence[column]), 3), values[strongest[column]])
        for column in np.argsort(-dependence, kind="stable")
    ]
    return ColumnFigures(figures, worst_group(figures), concepts)


def value_figures(dataset: Dataset, title: str, found: NDArray[np.bool_]) -> list[ValueFigures]:
    values, places = categories(dataset.metadata[title])
    figures = []
    for place, value in enumerate(values):
        some, said = dataset.take(np.flatnonzero(places == place)), found[places == place]
        right, groups, shares = (
            metrics.is_right(said, some.members),
            column_groups(some),
            metrics.recalls(said, some),
        )
        rows = {name: some.rows_of(some.classes.index(name)) for name in shares}
        figures.append(
            ValueFigures(
                value,
                len(some),
                float(right.mean()),
                float(np.mean([*shares.values()] or [right.mean()])),
                {name: len(own) for name, own in rows.items()},
                shares,
                share_interval(right, groups),
                {
                    name: share_interval(said[own, some.classes.index(name)], groups[own])
                    for name, own in rows.items()
                },
            )
        )
    return figures


def worst_group(figures: list[ValueFigures]) -> Group:
    groups = [
        Group(name, each.value, images, each.class_accuracy[name], each.class_intervals.get(name))
        for each in figures
        for name, images in each.class_images.items()
    ]
    groups = groups or [
        Group(spelled(()), each.value, each.images, each.accuracy, each.interval) for each in figures
    ]
    return min(groups, key=lambda group: (group.images < SMALLEST_GROUP, group.accuracy))


def _dependence(
    activations: Floats, labels: NDArray[np.int64], places: NDArray[np.int64]
) -> tuple[Floats, NDArray[np.int64]]:
    """For each concept, the share of its variance within classes that the column explains; and its top value.

    The share is epsilon squared: what so many groups would explain by chance is taken off.
    """
    _, cells = np.unique(labels * (places.max() + 1) + places, return_inverse=True)
    within_class = activations - _means(activations, labels)[labels]
    within_cell = activations - _means(activations, cells)[cells]
    count = len(labels)
    total = np.square(within_class).sum(0) / max(count - len(np.unique(labels)), 1)
    left = np.square(within_cell).sum(0) / max(count - cells.max() - 1, 1)
    explained = np.where((total > 1e-9) & (count > cells.max() + 1), 1 - left / (total + 1e-12), 0)
    return explained.clip(0, 1), _means(within_class, places).argmax(0)


def _means(values: Floats, groups: NDArray[np.int64]) -> Floats:
    sums = np.zeros((groups.max() + 1, values.shape[1]), np.float32)
    np.add.at(sums, groups, values)
    return sums / np.bincount(groups).clip(min=1)[:, None].astype(np.float32)
