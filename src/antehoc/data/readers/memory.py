"""Data that is already in Python: arrays with labels, and torch Datasets."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from antehoc.data.dataset import Dataset
from antehoc.data.images.inputs import as_array, as_picture
from antehoc.data.samples import Sample, assemble
from antehoc.data.tables.columns import USUAL_NAMES
from antehoc.data.tables.table import cell
from antehoc.errors import AntehocError


def is_pair(data: Any) -> bool:
    """Whether this is `(images, labels)`, and not a list of two `(image, label)` samples."""
    return (
        isinstance(data, tuple | list)
        and len(data) == 2
        and all(hasattr(part, "__len__") and not isinstance(part, str | bytes | Mapping) for part in data)
        and not (isinstance(data, list) and isinstance(data[0], tuple))
    )


def read_pair(images: Any, labels: Any) -> Dataset:
    if len(images) != len(labels):
        raise AntehocError(
            f"There are {len(images):,} images but {len(labels):,} labels. Give one label an image."
        )
    return _read(zip(images, labels, strict=True), (), "The list of images")


def read_items(data: Any) -> Dataset:
    """A torch Dataset, or anything else that yields `(image, label)`."""
    return _read(_items(data), _class_names(data), f"The {type(data).__name__}")


def _items(data: Any) -> Iterable[Any]:
    if files := _files(data):
        return files
    if hasattr(data, "__iter__") or not hasattr(data, "__len__"):
        return data
    return (data[index] for index in range(len(data)))


def _files(data: Any) -> Sequence[Any] | None:
    """An ImageFolder's files, which take no memory and have not been through its transforms."""
    if hasattr(data, "indices") and hasattr(data, "dataset"):
        files = _files(data.dataset)
        return files and [files[index] for index in data.indices]
    is_image_folder = hasattr(data, "imgs") and hasattr(data, "class_to_idx")
    return data.samples if is_image_folder and not getattr(data, "target_transform", None) else None


def _class_names(data: Any) -> Sequence[Any]:
    if hasattr(data, "dataset"):
        return _class_names(data.dataset)
    return () if getattr(data, "target_transform", None) else getattr(data, "classes", ())


def _read(items: Iterable[Any], names: Sequence[Any], origin: str) -> Dataset:
    spelled = {str(number): str(name) for number, name in enumerate(names) if isinstance(name, str)}
    samples = []
    for index, item in enumerate(items):
        image, label = _image_and_label(item, f"{origin}'s item {index}")
        samples.append(Sample(as_picture(image, f"image {index}"), _label(label, spelled, index)))
    return assemble(samples, origin)


def _label(label: Any, spelled: Mapping[str, str], index: int) -> str | tuple[str, ...]:
    """A list of names, or a vector of 0 and 1, is any number of labels."""
    if isinstance(label, list | tuple | set) and all(isinstance(name, str) for name in label):
        return tuple(sorted(filter(None, map(cell, label))))
    numbered = not isinstance(label, str)
    if hasattr(label, "shape") or isinstance(label, list):
        values = as_array(label)
        if values.ndim == 1 and values.size > 1 and np.isin(values, (0, 1)).all():
            return tuple(spelled.get(str(number), str(number)) for number in np.flatnonzero(values))
        label = values.item() if values.size == 1 else values
    label = cell(label)
    if not isinstance(label, str) or not label:
        raise AntehocError(
            f"Image {index} has no single label. Give each image a class name or number, or a list of names."
        )
    return spelled.get(label, label) if numbered else label


def _image_and_label(item: Any, where: str) -> tuple[Any, Any]:
    if isinstance(item, Mapping):
        images = [item[key] for key in USUAL_NAMES["image"] if key in item]
        labels = [item[key] for key in USUAL_NAMES["label"] if key in item]
        item = images[:1] + labels[:1]
    if not isinstance(item, tuple | list) or len(item) < 2:
        raise AntehocError(
            f"{where} is not an image with a label. Give (image, label) pairs, or (images, labels)."
        )
    return item[0], item[1]
