"""Before any training: every image decodes, and no photo is on both sides of a split."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from antehoc.data.dataset import Dataset, Picture
from antehoc.data.duplicates import components, duplicate_pairs
from antehoc.data.fingerprints import Fingerprint, content_key, fingerprint
from antehoc.data.parallel import for_all
from antehoc.errors import AntehocError, ImageError
from antehoc.progress import track
from antehoc.results import Note

__all__ = ["check", "content_key"]

RANKS = {"train": 0, "": 1, "val": 2, "test": 3}  # an undecided image is a training image until drawn


def check(dataset: Dataset) -> Dataset:
    """The readable images, sorted by content, with duplicates grouped and leaks left out."""
    dataset, prints = _readable(dataset)
    photos = components(len(dataset), duplicate_pairs(dataset.pictures, prints))
    kept, notes = _repeats(dataset, photos)

    first: dict[int, int] = {}
    links = [(first.setdefault(group, row), row) for row, group in enumerate(dataset.groups.tolist())]
    links += enumerate(photos.tolist())
    groups = components(len(dataset), ((a, b) for a, b in links if a != b))
    dataset = replace(dataset, groups=groups).take(np.flatnonzero(kept))
    dataset = replace(dataset, notes=(*dataset.notes, *notes, *_straddling(dataset)))
    return _without_empty_classes(dataset)


def _readable(dataset: Dataset) -> tuple[Dataset, list[Fingerprint]]:
    found: dict[int, Fingerprint] = {}
    notes = []
    results = track(for_all(fingerprint, dataset.pictures), "Checking images", len(dataset))
    for row, result in enumerate(results):
        if isinstance(result, ImageError):
            notes.append(Note("skipped", dataset.pictures[row].name, str(result)))
        else:
            found[row] = result
    if not found:
        raise AntehocError(f"None of the images can be read. {notes[0].message if notes else ''}".strip())
    labels, splits = dataset.labels.tolist(), dataset.splits.tolist()
    order = sorted(found, key=lambda i: (found[i].key, labels[i], splits[i], dataset.pictures[i].name))
    pictures = tuple(
        Picture(dataset.pictures[i].name, dataset.pictures[i].source, found[i].key) for i in order
    )
    notes.sort(key=lambda note: note.subject)
    checked = replace(dataset.take(order), pictures=pictures, notes=(*dataset.notes, *notes))
    return checked, [found[row] for row in order]


def _repeats(dataset: Dataset, photos: NDArray[np.int64]) -> tuple[NDArray[np.bool_], list[Note]]:
    """Which images to keep, and a note for every copy of a photo after the first."""
    kept = np.ones(len(dataset), dtype=bool)
    repeated = np.flatnonzero(np.bincount(photos)[photos] > 1).tolist()
    originals: dict[int, int] = {}
    notes = []
    for row in sorted(
        repeated, key=lambda row: (RANKS[str(dataset.splits[row])], dataset.pictures[row].name)
    ):
        original = originals.setdefault(photos[row], row)
        if original == row:
            continue
        name, split, earlier = dataset.pictures[row].name, dataset.splits[row], dataset.splits[original]
        message = f"{name} is the same photo as {dataset.pictures[original].name}"
        if dataset.labels[row] != dataset.labels[original]:
            label, other = (dataset.classes[dataset.labels[index]] for index in (row, original))
            message += f", but labelled {label!r} and not {other!r}"
        if split in ("val", "test") and split != earlier:
            kept[row] = False
            message += f". That one is in {earlier or 'train'}, so this one is left out of {split}."
            notes.append(Note("leak", name, message))
        else:
            notes.append(Note("duplicate", name, f"{message}. They stay in one split."))
    return kept, notes


def _straddling(dataset: Dataset) -> list[Note]:
    """The user's own splits stand, but a patient on both sides of one flatters the figures."""
    train = dataset.groups[dataset.splits == "train"]
    val = dataset.groups[dataset.splits == "val"]
    shared = (np.isin(dataset.splits, ("val", "test")) & np.isin(dataset.groups, train)) | (
        (dataset.splits == "test") & np.isin(dataset.groups, val)
    )
    if not shared.any():
        return []
    name = min(dataset.pictures[row].name for row in np.flatnonzero(shared))
    message = (
        f"{shared.sum():,} held-out images, such as {name}, share their group with another split, "
        "so the figures may be too good. Remove the split column to have whole groups drawn."
    )
    return [Note("warning", name, message)]


def _without_empty_classes(dataset: Dataset) -> Dataset:
    present, labels = np.unique(dataset.labels, return_inverse=True)
    classes = tuple(dataset.classes[label] for label in present)
    notes = [
        Note("warning", name, f"The class {name!r} has no usable image and is left out.")
        for name in sorted(set(dataset.classes) - set(classes))
    ]
    return replace(dataset, classes=classes, labels=labels.astype(np.int64), notes=(*dataset.notes, *notes))
