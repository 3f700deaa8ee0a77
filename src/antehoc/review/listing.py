"""The images as a page lists them, without their explanations."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from antehoc.data.dataset import Dataset
from antehoc.data.metadata import categories
from antehoc.evaluation.metrics import is_right
from antehoc.storage.run_info import RunInfo
from antehoc.system.arrays import Arrays

SURE = 0.9  # both heads at least this sure of one other class make a label suspect


class Listed(NamedTuple):
    key: str
    image: str
    split: str  # "" for an image that is not of the run
    labels: tuple[str, ...]
    answers: tuple[str, ...]
    probability: float
    verdict: Literal["suspect_label", "mistake", "correct", "unlabelled"]
    unfamiliar: bool = False
    concepts_agree: bool = True
    values: tuple[str, ...] = ()  # in the columns that the figures are broken down by


def listing(dataset: Dataset, found: Arrays, info: RunInfo, columns: Sequence[str]) -> list[Listed]:
    """`found` has the arrays of `metrics.answers`."""
    wrong = ~is_right(found["found"], dataset.members)
    agree = is_right(found["concepts_found"], found["found"])
    sureness = np.minimum(found["probability"], found["reference_probability"])
    suspect = wrong & is_right(found["concepts_found"], found["reference_found"]) & (sureness >= SURE)
    verdicts = np.where(suspect, "suspect_label", np.where(wrong, "mistake", "correct")).tolist()
    values = [
        np.array(names, object)[places]
        for names, places in (categories(dataset.metadata[title]) for title in columns)
    ]
    return [
        Listed(
            picture.key,
            picture.name,
            str(dataset.splits[row]),
            dataset.labels_of(row),
            tuple(dataset.classes[label] for label in np.flatnonzero(found["found"][row])),
            round(float(found["probability"][row]), 4),
            verdicts[row],
            bool(found["familiarity"][row] < info.familiar_from),
            bool(agree[row]),
            tuple(column[row] for column in values),
        )
        for row, picture in enumerate(dataset.pictures)
    ]
