"""Drawing the splits that the user did not make: seeded, stratified, and with groups kept whole."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import xxhash
from numpy.typing import NDArray

from antehoc.data.dataset import SPLITS, Dataset
from antehoc.data.notes import Note
from antehoc.errors import AntehocError

SHARE = 0.15
MOST_VAL = 5_000  # more would slow every epoch without changing which one is best
VAL_PER_CLASS = 10  # lifts that cap where there are many classes


def assign_splits(dataset: Dataset, seed: int) -> Dataset:
    """Every image in a split. Val and test are drawn from the training images, if they are missing."""
    if len(np.unique(dataset.labels)) < 2:
        found = f"only the class {dataset.label(0)!r}" if len(dataset) else "no images"
        raise AntehocError(
            f"The data has {found}, and a classifier needs at least two classes. "
            "Give a folder with a folder for each class, or a table with two or more labels."
        )
    splits = _settled(dataset)
    counts = np.bincount(dataset.labels[splits == "train"], minlength=len(dataset.classes) + 1)
    if np.count_nonzero(counts) < 2:
        raise AntehocError(
            "The train split has fewer than two classes, and a classifier needs at least two classes. "
            "Add training images, or remove the splits to have them drawn."
        )
    missing = [name for name in ("test", "val") if name not in splits]
    notes = _thin_classes(dataset, splits)
    groups = _shuffled_groups(dataset, splits, seed) if missing else []
    cap = max(MOST_VAL, VAL_PER_CLASS * len(dataset.classes))
    shares = {"test": SHARE, "val": min(SHARE, cap / counts.sum())}
    left = counts.tolist()
    for name in missing:
        drawn, groups = _draw(groups, dataset.labels.tolist(), _quotas(counts, shares[name]), left)
        splits[drawn] = name
        if not drawn:
            message = f"There are too few images or groups to set any aside for {name}."
            notes.append(Note("warning", name, message))
    made = {*dataset.made_splits, *missing}
    if "train" not in dataset.splits:
        made.add("train")
    return replace(
        dataset,
        splits=splits,
        made_splits=tuple(name for name in SPLITS if name in made),
        notes=tuple(dict.fromkeys((*dataset.notes, *notes))),
    )


def extend_splits(dataset: Dataset, is_new: NDArray[np.bool_], seed: int) -> Dataset:
    """Splits for the new images. They follow their groups' old images; of the rest, val and test get a share.

    A split that the user made gets none, except of a class that it lacks.
    """
    splits = dataset.splits.astype("U5")
    for name in SPLITS:
        splits[is_new & np.isin(dataset.groups, dataset.groups[~is_new & (splits == name)])] = name
    splits = _settled(replace(dataset, splits=splits))
    groups = _shuffled_groups(dataset, np.where(is_new, splits, "old"), seed)
    classes = len(dataset.classes) + 1  # the last is for images without a label
    counts = np.bincount(dataset.labels[is_new & (splits == "train")], minlength=classes)
    left = np.bincount(dataset.labels[splits == "train"], minlength=classes).tolist()
    for name in ("test", "val"):
        is_drawn = name in dataset.made_splits and name not in dataset.splits[is_new]
        is_lacking = np.bincount(dataset.labels[splits == name], minlength=classes) == 0
        drawn, groups = _draw(
            groups, dataset.labels.tolist(), _quotas(counts * (is_drawn | is_lacking), SHARE), left
        )
        splits[drawn] = name
    notes = _thin_classes(dataset, splits)
    return replace(dataset, splits=splits, notes=tuple(dict.fromkeys((*dataset.notes, *notes))))


def _settled(dataset: Dataset) -> NDArray[np.str_]:
    """The user's splits, with each undecided image following its group, or else in train."""
    splits = dataset.splits.astype("U5")
    for name in SPLITS:
        splits[(splits == "") & np.isin(dataset.groups, dataset.groups[splits == name])] = name
    splits[splits == ""] = "train"
    return splits


def _thin_classes(dataset: Dataset, splits: NDArray[np.str_]) -> list[Note]:
    counts = replace(dataset, splits=splits).split("train").class_sizes
    messages = (
        "The class {!r} has no training image, so the model will never answer with it.",
        "The class {!r} has only one training image. It stays in training; add more to learn it well.",
    )
    return [
        Note("warning", name, messages[count].format(name))
        for name, count in zip(dataset.classes, counts.tolist(), strict=True)
        if count < 2
    ]


def _shuffled_groups(dataset: Dataset, splits: NDArray[np.str_], seed: int) -> list[list[int]]:
    """The groups that lie wholly in train, in an order that only the seed and their content decide."""
    free = np.flatnonzero(~np.isin(dataset.groups, dataset.groups[splits != "train"]))
    members = defaultdict(list)
    for row, group in zip(free.tolist(), dataset.groups[free].tolist(), strict=True):
        members[group].append(row)

    def lot(rows: list[int]) -> int:
        least = min(dataset.pictures[row].key or dataset.pictures[row].name for row in rows)
        return xxhash.xxh3_64_intdigest(f"{seed} {least}".encode(errors="backslashreplace"))

    return sorted(members.values(), key=lot)


def _quotas(counts: NDArray[np.int64], share: float) -> list[int]:
    """Images to draw of each class: its share, and at least one once it has three."""
    return np.maximum(np.rint(counts * share), counts >= 3).astype(int).tolist()


def _draw(
    groups: list[list[int]], labels: list[int], wanted: list[int], left: list[int]
) -> tuple[list[int], list[list[int]]]:
    """The rows drawn and the groups not drawn. Counts `wanted` and `left`, both per class, down."""

    def fits(rows: list[int]) -> bool:
        """Whether taking a group brings the classes nearer to their quotas, and empties none."""
        if len(rows) == 1:  # the same rule, faster
            return wanted[labels[rows[0]]] > 0 and left[labels[rows[0]]] > 1
        held = Counter(labels[row] for row in rows)
        gain = sum(count * (2 * wanted[label] - count) for label, count in held.items())  # in squared error
        return gain > 0 and all(left[label] > count for label, count in held.items())

    def take(rows: list[int]) -> None:
        drawn.extend(rows)
        for row in rows:
            wanted[labels[row]] -= 1
            left[labels[row]] -= 1

    drawn: list[int] = []
    passed = []
    for rows in groups:
        if fits(rows):
            take(rows)
        else:
            passed.append(rows)

    # Groups far larger than a quota never fit; a class then gives up its smallest, if that is a minority.
    absent = {label for label, count in enumerate(wanted) if count > 0} - {labels[row] for row in drawn}
    for rows in sorted(passed, key=len) if absent else ():
        held = Counter(labels[row] for row in rows)
        if absent & held.keys() and all(2 * count <= left[label] for label, count in held.items()):
            take(rows)
            absent -= held.keys()
    taken = set(drawn)
    return drawn, [rows for rows in passed if rows[0] not in taken]
