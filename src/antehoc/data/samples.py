"""What the readers produce, a sample at a time, and how that becomes a data set."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from antehoc.data.dataset import Dataset, Picture
from antehoc.data.groups import group_numbers
from antehoc.data.limits import MAX_CLASSES
from antehoc.data.notes import Note
from antehoc.errors import AntehocError

SPLIT_WORDS = {
    **dict.fromkeys(("train", "training", "trainset", "trn", "trainval"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "valset", "dev"), "val"),
    **dict.fromkeys(("test", "testing", "testset", "tst", "eval", "evaluation", "holdout"), "test"),
}


@dataclass(frozen=True, eq=False)
class OtherColumns:
    """What a table says of its images beside their labels and splits."""

    cells: dict[str, list[str]]
    group: str = ""  # the title of the column of groups


class Sample(NamedTuple):
    picture: Picture
    label: str | tuple[str, ...]  # a tuple where an image may have any number
    split: str = ""
    group: str = ""
    row: tuple[OtherColumns, int] | None = None


def split_named(name: str) -> str:
    """The split that a name such as `Train`, `valid` or `test_set` stands for, or ""."""
    splits = {SPLIT_WORDS[word] for word in re.findall("[a-z]+", name.lower()) if word in SPLIT_WORDS}
    return splits.pop() if len(splits) == 1 else ""


def split_above(name: str) -> str:
    """The split that the folders in a relative path stand for, or ""."""
    return _split_of_folder(name.rpartition("/")[0])


@lru_cache(maxsize=1024)
def _split_of_folder(folder: str) -> str:
    return next(filter(None, map(split_named, folder.split("/"))), "")


def assemble(samples: Sequence[Sample], origin: str, notes: Iterable[Note] = ()) -> Dataset:
    """A data set with its classes sorted by name."""
    if not samples:
        raise AntehocError(f"{origin} holds no labelled images. Give at least one image with its class.")
    # macOS and Windows store accents differently; both spellings look the same, so they are one class.
    lists = [(each.label,) if isinstance(each.label, str) else each.label for each in samples]
    composed = {label: unicodedata.normalize("NFC", label) for label in sorted(set(chain(*lists)))}
    spelling = {same: label for label, same in composed.items()}
    classes = tuple(sorted(spelling.values()))
    if len(classes) > MAX_CLASSES:
        raise AntehocError(
            f"{origin} has {len(classes):,} classes, over the limit of {MAX_CLASSES:,}. "
            "Check that the labels are classes and not ids."
        )
    number = {name: index for index, name in enumerate(classes)}
    if not classes:
        raise AntehocError(f"No image of {origin} has a label. Give at least one image with its class.")
    numbers = [[number[spelling[composed[label]]] for label in labels] for labels in lists]
    dataset = Dataset(
        pictures=tuple(sample.picture for sample in samples),
        classes=classes,
        labels=np.array([each[0] if each else 0 for each in numbers], dtype=np.int64),
        splits=np.array([sample.split for sample in samples], dtype="U5"),
        groups=group_numbers([sample.group for sample in samples]),
        notes=(*notes, *_lookalikes(classes)),
        metadata=_metadata(samples),
        grouped_by=next((sample.row[0].group for sample in samples if sample.row), ""),
    )
    if all(isinstance(sample.label, str) for sample in samples):
        return dataset
    return dataset.tagged(as_tags(numbers, len(classes)))


def as_tags(numbers: Sequence[Sequence[int]], classes: int) -> NDArray[np.bool_]:
    """(images, classes), from the numbers of each image's labels."""
    tags = np.zeros((len(numbers), classes), bool)
    tags[np.repeat(np.arange(len(numbers)), list(map(len, numbers))), list(chain(*numbers))] = True
    return tags


def _metadata(samples: Sequence[Sample]) -> dict[str, NDArray[np.object_]]:
    """A column that only some of the tables have is blank for the other tables' images."""
    links = defaultdict(list)
    for place, sample in enumerate(samples):
        if sample.row:
            links[sample.row[0]].append((place, sample.row[1]))
    metadata: dict[str, NDArray[np.object_]] = {}
    for columns, pairs in links.items():
        places, rows = np.array(pairs).T
        for title, cells in columns.cells.items():
            metadata.setdefault(title, np.full(len(samples), "", object))[places] = np.array(cells, object)[
                rows
            ]
    return metadata


def _lookalikes(classes: Sequence[str]) -> list[Note]:
    spellings = defaultdict(list)
    for name in classes:
        spellings[name.casefold()].append(name)
    message = "The classes {} differ only in letter case. If they are one class, spell them alike."
    return [
        Note("warning", names[0], message.format(" and ".join(map(repr, names))))
        for names in spellings.values()
        if len(names) > 1
    ]
