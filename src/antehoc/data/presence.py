"""Whether a run's images are still where it left them."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from antehoc.config import DataOptions
from antehoc.data.dataset import Dataset, Picture
from antehoc.data.images.fingerprints import content_key
from antehoc.data.images.inputs import as_pictures
from antehoc.data.images.parallel import for_all
from antehoc.data.listing import absolute
from antehoc.data.notes import Note
from antehoc.data.readers.sources import read_for_run
from antehoc.errors import AntehocError, ImageError


class ChangedError(ImageError):
    """A file is no longer the image that a run was made with."""


def still_there(dataset: Dataset) -> Dataset:
    """The images that have not been deleted, with a note for each that has. A changed one is refused.

    If most are gone, the data has moved. All then stay: the cache may know them, and else reading fails.
    """
    keys = list(for_all(content_key, dataset.pictures))
    gone = np.array([isinstance(key, ImageError) for key in keys])
    same = np.array([key == picture.key for key, picture in zip(keys, dataset.pictures, strict=True)])
    if changed := dataset.names(~gone & ~same):
        more = f", and so have {len(changed) - 1:,} more images" if len(changed) > 1 else ""
        raise ChangedError(f"{changed[0]} has changed since the training{more}.")
    if 2 * gone.sum() > len(gone):
        return dataset
    notes = [Note("skipped", name, f"{name} is no longer there.") for name in dataset.names(gone)]
    return dataset.take(np.flatnonzero(~gone)).noted(*notes)


def relocated(trained_on: Dataset, data: Any, options: DataOptions) -> Dataset:
    """The run's images, found in DATA by their content."""
    pictures = [replace(picture, scale=trained_on.scale) for picture in _pictures_in(data, options)]
    sources = {key: each.source for key, each in zip(for_all(content_key, pictures), pictures, strict=True)}
    moved = (replace(each, source=sources.get(each.key, each.source)) for each in trained_on.pictures)
    return replace(trained_on, pictures=tuple(moved))


def _pictures_in(data: Any, options: DataOptions) -> Iterable[Picture]:
    try:
        return read_for_run(data, None, options).pictures
    except AntehocError:  # a table may still list a deleted image, and no label is needed here
        if not isinstance(data, str | os.PathLike) or not absolute(data).exists():
            raise
        return as_pictures(data if absolute(data).is_dir() else absolute(data).parent)
