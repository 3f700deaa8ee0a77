"""The record of a run's data: which image had which label, split and annotations."""

import base64
import json
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from antehoc.data.dataset import Attributes, Dataset, Picture, Scale
from antehoc.data.notes import Note
from antehoc.data.samples import as_tags


@dataclass(frozen=True)
class DataFile:
    """A `Dataset` as JSON holds it, one list a column. It has no pixels."""

    images: list[str]
    paths: list[str | None]  # None for an image that was no file of its own
    keys: list[str]
    labels: list[int]
    splits: list[str]
    made_splits: tuple[str, ...]
    attributes: str | None  # (images, attributes) little-endian float32, zlib, base64
    notes: tuple[Note, ...]
    metadata: str | None = None  # the table's other columns: a JSON object of lists, zlib, base64
    grouped_by: str = ""
    tags: list[list[int]] | None = None  # each image's labels, where it may have any number


def to_data_file(dataset: Dataset) -> DataFile:
    packed = None
    if dataset.attributes is not None:
        packed = _packed(dataset.attributes.values.astype("<f4").tobytes())
    columns = {title: cells.tolist() for title, cells in dataset.metadata.items()}
    return DataFile(
        images=[picture.name for picture in dataset.pictures],
        paths=[str(each.source) if isinstance(each.source, Path) else None for each in dataset.pictures],
        keys=[picture.key for picture in dataset.pictures],
        labels=dataset.labels.tolist(),
        splits=dataset.splits.tolist(),
        made_splits=dataset.made_splits,
        attributes=packed,
        notes=dataset.notes,
        metadata=_packed(json.dumps(columns).encode()) if columns else None,
        grouped_by=dataset.grouped_by,
        tags=None if dataset.tags is None else [np.flatnonzero(row).tolist() for row in dataset.tags],
    )


def from_data_file(
    data_file: DataFile, classes: tuple[str, ...], blank: Attributes | None, scale: Scale | None = None
) -> Dataset:
    """`blank` describes the attributes, and gets its values here."""
    columns = zip(data_file.images, data_file.paths, data_file.keys, strict=True)
    pictures = tuple(Picture(name, None if path is None else Path(path), key) for name, path, key in columns)
    if blank is not None and data_file.attributes is not None:
        values = np.frombuffer(_unpacked(data_file.attributes), "<f4")
        blank = Attributes(
            blank.ids, blank.concept_groups, values.reshape(len(pictures), -1).copy(), blank.ranges
        )
    metadata = json.loads(_unpacked(data_file.metadata)) if data_file.metadata else {}
    return Dataset(
        pictures,
        classes,
        np.array(data_file.labels, dtype=np.int64),
        np.array(data_file.splits, dtype="U5"),
        np.arange(len(pictures)),
        blank,
        data_file.notes,
        data_file.made_splits,
        metadata={title: np.array(cells, object) for title, cells in metadata.items()},
        grouped_by=data_file.grouped_by,
        tags=None if data_file.tags is None else as_tags(data_file.tags, len(classes)),
    ).scaled(scale)


def _packed(content: bytes) -> str:
    return base64.b64encode(zlib.compress(content, 1)).decode()


def _unpacked(text: str) -> bytes:
    return zlib.decompress(base64.b64decode(text))
