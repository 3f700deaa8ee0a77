"""Using a table's other columns, such as site or device: to break figures down, and to balance a fit."""

import math
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from antehoc.config import DataOptions
from antehoc.data.dataset import Dataset
from antehoc.data.groups import group_numbers
from antehoc.data.readers.sources import read_for_run
from antehoc.data.tables.matching import link_images
from antehoc.data.tables.table import plain
from antehoc.errors import AntehocError, unknown

MOST_VALUES = 50
MOST_NUMBERS = 12  # a column with more is a quantity, and is cut into quarters
USUAL_VALUES, USUAL_COLUMNS = 12, 12  # the most that figures are broken down by unasked
BLANK, OTHERS = "(blank)", "(others)"
SMALLEST_CELL = 5  # fewer images of one class and value count as this many, or one image would rule a fit


def categories(cells: NDArray[np.object_]) -> tuple[list[str], NDArray[np.int64]]:
    """A column's values in order, and each image's place among them. Letter case makes no difference."""
    counts = Counter(cells.tolist())
    named = _quarters(counts) or _spellings(counts)
    values = list(dict.fromkeys(named.values()))
    places = {text: values.index(value) for text, value in named.items()}
    return values, np.array([places[text] for text in cells], dtype=np.int64)


def column_groups(dataset: Dataset) -> NDArray[np.int64]:
    """Equal numbers for the images of one patient, or whatever the table's column of groups holds."""
    cells = dataset.metadata.get(dataset.grouped_by)
    return np.arange(len(dataset)) if cells is None else group_numbers(cells.tolist())


def usual_columns(dataset: Dataset) -> list[str]:
    """Those with a few values, which are worth a breakdown unasked."""
    given = {key.partition("=")[0] for key in dataset.attributes.ids} if dataset.attributes else set()
    titles = (title for title, cells in dataset.metadata.items() if 2 <= len(set(cells)) <= USUAL_VALUES)
    return [title for title in titles if title not in given][:USUAL_COLUMNS]


def with_column(dataset: Dataset, name: str, source: Any, options: DataOptions) -> tuple[Dataset, str]:
    """The data set and the column's title. One that it lacks may since have been added to `source`."""
    if _title(dataset, name) is None and source is not None:
        with suppress(AntehocError):  # that the column is missing is the news
            dataset = _joined(dataset, read_for_run(source, None, options))
    if (title := _title(dataset, name)) is not None:
        return dataset, title
    if dataset.metadata:
        raise unknown("column", name, dataset.metadata)
    raise AntehocError(
        f"There is no column {name!r}. Give as DATA a table with the images, their labels and that column."
    )


def balanced_by(dataset: Dataset, title: str) -> Dataset:
    """With weights under which the classes have the column's values in the same shares, where they can."""
    if dataset.tags is not None:
        raise AntehocError(
            "Images with several labels cannot be balanced by a column. Leave --balance-by out."
        )
    values, places = categories(dataset.metadata[title])
    learned = dataset.splits != "test"
    counts = np.zeros((len(dataset.classes), len(values)))
    np.add.at(counts, (dataset.labels[learned], places[learned]), 1)
    classes_with = np.count_nonzero(counts, 0)
    if np.count_nonzero(classes_with) < 2:
        raise AntehocError(f"All training images have the same {title!r}, so there is nothing to balance.")
    if classes_with.max() < 2:
        raise AntehocError(
            f"In the training images {title!r} gives the class away without exception, and no weighting can "
            "undo that. Add images of the missing combinations, or use --subject."
        )
    # A value that few classes have still gives them away, so it counts less.
    weights = classes_with / np.maximum(counts, SMALLEST_CELL)
    return replace(dataset, emphasis=weights[dataset.labels, places].astype(np.float32))


def _title(dataset: Dataset, name: str) -> str | None:
    alike = (title for title in dataset.metadata if plain(name) and plain(title) == plain(name))
    return name if name in dataset.metadata else next(alike, None)


def _joined(dataset: Dataset, other: Dataset) -> Dataset:
    """With the columns that `other` has for the images of the same names."""
    names = [picture.name for picture in dataset.pictures]
    rows = dict(
        link_images(other, names, names.__getitem__, labels=list(map(dataset.label, range(len(names)))))
    )
    order = [rows.get(place, -1) for place in range(len(names))]
    found = {title: np.append(cells, "")[order] for title, cells in other.metadata.items()}
    return replace(dataset, metadata=found | dataset.metadata)


def _spellings(counts: Counter[str]) -> dict[str, str]:
    """Each cell's value: its commonest spelling, or `OTHERS` for the rarest of very many."""
    usual: dict[str, str] = {}
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        usual.setdefault(text.casefold(), OTHERS if len(usual) >= MOST_VALUES else text or BLANK)
    named = {text: usual[text.casefold()] for text in counts}
    return dict(sorted(named.items(), key=lambda pair: (pair[1] in (BLANK, OTHERS), pair[1].casefold())))


def _quarters(counts: Counter[str]) -> dict[str, str] | None:
    """Each cell's range, if the column is a quantity."""
    numbers = {text: number for text in counts if math.isfinite(number := _number(text))}
    if len(numbers) <= MOST_NUMBERS or len(counts) - len(numbers) > 2:  # those two may say "unknown"
        return None
    repeated = np.repeat(list(numbers.values()), [counts[text] for text in numbers])
    edges = np.unique(np.quantile(repeated, np.linspace(0, 1, 5), method="lower"))
    ranges = [
        f"{'over ' if index else ''}{low:g} to {high:g}" for index, (low, high) in enumerate(pairwise(edges))
    ]
    if not ranges:
        return None
    named = {
        text: ranges[np.searchsorted(edges[1:-1], numbers[text])]
        for text in sorted(numbers, key=numbers.__getitem__)
    }
    return named | {text: BLANK for text in counts if text not in numbers}


def _number(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan
