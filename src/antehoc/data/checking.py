"""Before any training: every image decodes, and no photo is on both sides of a split."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from antehoc.data.dataset import Dataset, Picture, Scale
from antehoc.data.groups import components, merged
from antehoc.data.images.duplicates import duplicate_pairs
from antehoc.data.images.fingerprints import Fingerprint, fingerprint
from antehoc.data.images.parallel import for_all
from antehoc.data.images.rasters import MissingExtraError
from antehoc.data.images.scaling import EIGHT_BIT, common_scale
from antehoc.data.notes import Note
from antehoc.errors import AntehocError, ImageError
from antehoc.system.progress import track

RANKS = {"train": 0, "": 1, "val": 2, "test": 3}  # an undecided image is a training image until drawn
FAINT = 1 / 64  # of the scale: four grey levels


def check(dataset: Dataset, trained_on: Dataset | None = None) -> Dataset:
    """The readable images, sorted by content, with duplicates grouped and leaks left out.

    They get the scale of `trained_on`, or else one that is measured on their own training images.
    """
    dataset, prints = _readable(dataset, trained_on)
    photos = components(len(dataset), duplicate_pairs(dataset.pictures, prints))
    kept, notes = _repeats(dataset, photos)
    groups = merged(dataset.groups, enumerate(photos.tolist()))
    dataset = replace(dataset, groups=groups).take(np.flatnonzero(kept))
    return _without_empty_classes(dataset.noted(*notes, *_straddling(dataset)))


def copies(pictures: Sequence[Picture], originals: Sequence[Picture]) -> NDArray[np.bool_]:
    """Which checked pictures show the same photo as an original that is still at hand."""
    both = [*originals, *pictures]
    found = {
        row: result
        for row, result in enumerate(_fingerprints(both, "Looking for training images"))
        if isinstance(result, Fingerprint) and result.key == both[row].key
    }
    rows = list(found)
    pairs = duplicate_pairs([both[row] for row in rows], list(found.values()))
    first = components(len(both), ((rows[a], rows[b]) for a, b in pairs))
    return first[len(originals) :] < len(originals)


def _fingerprints(pictures: Sequence[Picture], title: str) -> list[Fingerprint | ImageError]:
    return list(track(for_all(fingerprint, pictures), title, len(pictures)))


def _readable(dataset: Dataset, trained_on: Dataset | None) -> tuple[Dataset, list[Fingerprint]]:
    if trained_on is None:
        dataset, results = _measured(dataset)
    else:
        dataset = dataset.scaled(trained_on.scale)
        results = _fingerprints(dataset.pictures, "Checking images")
    if unread := [result for result in results if isinstance(result, MissingExtraError)]:
        raise AntehocError(f"{len(unread):,} of the {len(dataset):,} images cannot be read yet. {unread[0]}")
    found = {row: result for row, result in enumerate(results) if isinstance(result, Fingerprint)}
    notes = [
        Note("skipped", picture.name, str(result))
        for picture, result in zip(dataset.pictures, results, strict=True)
        if isinstance(result, ImageError)
    ]
    if not found:
        raise AntehocError(f"None of the images can be read. {notes[0].message if notes else ''}".strip())
    labels, splits = dataset.labels.tolist(), dataset.splits.tolist()
    order = sorted(found, key=lambda i: (found[i].key, labels[i], splits[i], dataset.pictures[i].name))
    prints = [found[row] for row in order]
    dataset = dataset.take(order)
    pictures = tuple(
        Picture(each.name, each.source, result.key, dataset.scale)
        for each, result in zip(dataset.pictures, prints, strict=True)
    )
    notes.sort(key=lambda note: note.subject)
    return replace(dataset, pictures=pictures).noted(*notes, *_doubts(dataset, prints)), prints


def _measured(dataset: Dataset) -> tuple[Dataset, list[Fingerprint | ImageError]]:
    """The data set with the scale of its training images, and the fingerprints in that scale."""
    # Any scale will do to have the values read in full.
    pictures = [Picture(each.name, each.source, scale=EIGHT_BIT) for each in dataset.pictures]
    results = _fingerprints(pictures, "Checking images")
    rasters = {
        row: each for row, each in enumerate(results) if isinstance(each, Fingerprint) and each.is_raster
    }
    training = [each for row, each in rasters.items() if dataset.splits[row] in ("train", "")]
    ranges = [each.range for each in training if each.range]
    scale = EIGHT_BIT if training else None
    dataset = dataset.scaled(common_scale(ranges) if ranges else scale)
    if rasters and dataset.scale != EIGHT_BIT:
        again = _fingerprints([dataset.pictures[row] for row in rasters], "Scaling images")
        for row, result in zip(rasters, again, strict=True):
            results[row] = result
    return dataset, results


def _doubts(dataset: Dataset, prints: Sequence[Fingerprint]) -> list[Note]:
    """One warning for each way in which images are not seen whole."""
    names = defaultdict(list)
    for picture, found in zip(dataset.pictures, prints, strict=True):
        for doubt in (*found.doubts, *_off_scale(found.range, dataset.scale)):
            names[doubt].append(picture.name)
    return [
        Note("warning", min(some), f"{len(some):,} of the images, such as {min(some)}, {doubt}")
        for doubt, some in sorted(names.items())
    ]


def _off_scale(values: Scale | None, scale: Scale | None) -> list[str]:
    if values is None or scale is None:
        return []
    span = scale.white - scale.black
    if scale.black + FAINT * span < values.white < scale.white + span:
        return []
    return [
        f"are far darker or brighter than the training images' scale of {scale.black:g} to {scale.white:g}. "
        "Check that all the images are in the same units."
    ]


def _repeats(dataset: Dataset, photos: NDArray[np.int64]) -> tuple[NDArray[np.bool_], list[Note]]:
    """Which images to keep, and a note for every copy of a photo after the first."""
    kept = np.ones(len(dataset), dtype=bool)
    repeated = np.flatnonzero(np.bincount(photos)[photos] > 1).tolist()
    repeated.sort(key=lambda row: (RANKS[str(dataset.splits[row])], dataset.pictures[row].name))
    originals: dict[int, int] = {}
    notes = []
    for row in repeated:
        original = originals.setdefault(photos[row], row)
        if original == row:
            continue
        name, split, earlier = dataset.pictures[row].name, dataset.splits[row], dataset.splits[original]
        message = f"{name} is the same photo as {dataset.pictures[original].name}"
        if dataset.labels_of(row) != dataset.labels_of(original):
            message += f", but labelled {dataset.label(row)!r} and not {dataset.label(original)!r}"
        if split in ("val", "test") and split != earlier:
            kept[row] = False
            message += f". That one is in {earlier or 'train'}, so this one is left out of {split}."
            notes.append(Note("leak", name, message))
        else:
            notes.append(Note("duplicate", name, f"{message}. They stay in one split."))
    return kept, notes


def _straddling(dataset: Dataset) -> list[Note]:
    """The user's own splits stand, but a patient on both sides of one flatters the figures."""
    groups, splits = dataset.groups, dataset.splits
    with_train = np.isin(splits, ("val", "test")) & np.isin(groups, groups[splits == "train"])
    with_val = (splits == "test") & np.isin(groups, groups[splits == "val"])
    names = dataset.names(with_train | with_val)
    if not names:
        return []
    message = (
        f"{len(names):,} held-out images, such as {min(names)}, share their group with another split, "
        "so the figures may be too good. Remove the split column to have whole groups drawn."
    )
    return [Note("warning", min(names), message)]


def _without_empty_classes(dataset: Dataset) -> Dataset:
    classes = tuple(compress(dataset.classes, dataset.class_sizes))
    notes = [
        Note("warning", name, f"The class {name!r} has no usable image and is left out.")
        for name in sorted(set(dataset.classes) - set(classes))
    ]
    return dataset.in_classes(classes).noted(*notes)
