"""What each class's answer is worth: its recall and precision, and what another threshold would give."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from antehoc.data.dataset import Dataset
from antehoc.evaluation.intervals import Groups, Interval, share_interval
from antehoc.system.arrays import Floats

CURVE_POINTS = 120


@dataclass(frozen=True)
class ClassFigures:
    """A share of no images is None."""

    name: str
    images: int
    recall: float | None
    precision: float | None
    false_alarms: float | None  # the share of the other images that get this answer
    intervals: dict[str, Interval]  # of those three
    average_precision: float | None = None  # with several labels
    curve: list[tuple[float, float]] | None = None  # false alarms and recall, from a high threshold to a low


def class_figures(
    dataset: Dataset,
    found: NDArray[np.bool_],
    groups: Groups,
    margins: Mapping[int, Floats],
    precisions: Floats | None,
) -> list[ClassFigures]:
    """`margins` are those of the classes that get a curve."""
    figures = []
    for label, (name, said, true) in enumerate(zip(dataset.classes, found.T, dataset.members.T, strict=True)):
        parts = {"recall": (said, true), "precision": (true, said), "false_alarms": (said, ~true)}
        shares = {
            key: float(hits[among].mean()) if among.any() else None for key, (hits, among) in parts.items()
        }
        intervals = {
            key: share_interval(hits[among], groups[among])
            for key, (hits, among) in parts.items()
            if among.any()
        }
        figures.append(
            ClassFigures(
                name,
                int(true.sum()),
                shares["recall"],
                shares["precision"],
                shares["false_alarms"],
                intervals,
                None if precisions is None or not true.any() else float(precisions[label]),
                _curve(margins[label], true) if label in margins and 0 < true.sum() < len(true) else None,
            )
        )
    return figures


def _curve(margins: Floats, is_member: NDArray[np.bool_]) -> list[tuple[float, float]]:
    own, others = np.sort(margins[is_member]), np.sort(margins[~is_member])
    steps = np.linspace(0, 1, CURVE_POINTS // 2)
    thresholds = np.unique([*np.quantile(own, steps), *np.quantile(others, steps), 0, -np.inf])[::-1]
    shares = (
        (1 - each.searchsorted(thresholds, "right") / len(each)).round(4).tolist() for each in (others, own)
    )
    return list(dict.fromkeys(zip(*shares, strict=True)))
