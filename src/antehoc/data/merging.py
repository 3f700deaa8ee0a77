"""Adding new images to those that a run was made with. Every old image stays in its split."""

from dataclasses import replace

import numpy as np

from antehoc.data.checking import check, copies
from antehoc.data.dataset import Dataset
from antehoc.data.groups import group_numbers, merged
from antehoc.data.notes import Note
from antehoc.data.presence import still_there
from antehoc.data.splits import extend_splits
from antehoc.data.tables.attributes import align
from antehoc.errors import AntehocError, ImageError


def with_new_images(old: Dataset, data: Dataset, seed: int) -> Dataset:
    """`data` may hold old images too, and then has the last word on their places, labels and columns."""
    data = check(data, old)
    old_splits = dict(zip((picture.key for picture in old.pictures), old.splits.tolist(), strict=True))
    given = {picture.key for picture in data.pictures}
    repeated = old.take([row for row, picture in enumerate(old.pictures) if picture.key in given])
    rest = _only_in_the_run(
        old.take([row for row, picture in enumerate(old.pictures) if picture.key not in given])
    )
    both = _joined(rest, _with_old_facts(data, repeated))
    is_new = np.array([picture.key not in old_splits for picture in both.pictures])
    splits = [
        old_splits.get(picture.key, split) for picture, split in zip(both.pictures, both.splits, strict=True)
    ]
    both = replace(both, splits=np.array(splits, "U5"), made_splits=old.made_splits)

    # Another copy of an old photo would bring a test image into training, or the reverse.
    is_copy = np.zeros(len(both), bool)
    is_copy[is_new] = copies(
        both.take(np.flatnonzero(is_new)).pictures, both.take(np.flatnonzero(~is_new)).pictures
    )
    notes = [
        Note("duplicate", name, f"{name} is a copy of an image of the run, and is left out.")
        for name in both.names(is_copy)
    ]
    both = both.take(np.flatnonzero(~is_copy)).noted(*notes)
    if _labelled(both) == _labelled(old):
        raise AntehocError("The data has no image or label that the run does not have already.")
    return extend_splits(both, is_new[~is_copy], seed)


def _labelled(dataset: Dataset) -> set[tuple[str, str]]:
    return {(picture.key, dataset.label(row)) for row, picture in enumerate(dataset.pictures)}


def _only_in_the_run(rest: Dataset) -> Dataset:
    """Those that are still there. A file that has been replaced is an error, lest a test image slip away."""
    try:
        return still_there(rest) if len(rest) else rest
    except ImageError as error:
        raise ImageError(
            f"{error} Keep the run's images as they were, and add new ones under new names."
        ) from error


def _with_old_facts(data: Dataset, repeated: Dataset) -> Dataset:
    """With the run's attributes, and with what the run knows of an image where the data is silent."""
    rows = {picture.key: row for row, picture in enumerate(repeated.pictures)}
    order = [rows.get(picture.key, -1) for picture in data.pictures]
    metadata = {
        title: np.append(cells, "")[order] for title, cells in repeated.metadata.items()
    } | data.metadata
    attributes = repeated.attributes
    if attributes is not None:
        values = np.pad(attributes.values, ((0, 1), (0, 0)), constant_values=np.nan)[order]
        if data.attributes is not None:
            new = align(data.attributes, attributes).values
            values = np.where(np.isnan(new), values, new)
        attributes = replace(attributes, values=values)
    return replace(data, metadata=metadata, attributes=attributes)


def _joined(old: Dataset, new: Dataset) -> Dataset:
    classes = tuple(sorted({*old.classes, *new.classes}))
    old, new = old.in_classes(classes), new.in_classes(classes)
    metadata = {
        title: np.concatenate(
            [each.metadata.get(title, np.full(len(each), "", object)) for each in (old, new)]
        )
        for title in old.metadata | new.metadata
    }
    groups = np.concatenate([-1 - np.arange(len(old)), new.groups])
    if grouped_by := new.grouped_by or old.grouped_by:
        groups = merged(groups, enumerate(group_numbers(metadata[grouped_by].tolist()).tolist()))
    attributes = (
        old.attributes
        and new.attributes
        and replace(old.attributes, values=np.concatenate([old.attributes.values, new.attributes.values]))
    )
    both = Dataset(
        pictures=(*old.pictures, *new.pictures),
        classes=classes,
        labels=np.concatenate([old.labels, new.labels]),
        splits=np.concatenate([old.splits, new.splits]),
        groups=groups,
        attributes=attributes,
        notes=tuple(dict.fromkeys((*old.notes, *new.notes))),
        scale=old.scale,
        metadata=metadata,
        grouped_by=grouped_by,
    )
    return both if old.tags is None else both.tagged(np.concatenate([old.members, new.members]))
