"""Labelled images, in the one shape that every source is read into."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from antehoc.data.notes import Note

SPLITS = ("train", "val", "test")


def spelled(labels: Iterable[str]) -> str:
    """An image's labels as one text."""
    return " + ".join(labels) or "no label"


@dataclass(frozen=True)
class Scale:
    """The pixel values that become 0 and 255, in every image of a data set that has more than 8 bits."""

    black: float
    white: float
    floats: bool = False  # whether it was measured on floating-point images


@dataclass(frozen=True, slots=True)
class Picture:
    """One image: where it is, not its pixels."""

    name: str  # as shown to the user
    source: Path | bytes | NDArray[Any] | None  # a file, a file's bytes, pixels, or out of reach
    key: str = ""  # a hash of the content, once it has been checked
    scale: Scale | None = None  # without one, a deep image is scaled by its own values


@dataclass(frozen=True)
class Attributes:
    """Concept annotations. A categorical column becomes one attribute a value."""

    ids: tuple[str, ...]  # the column's name, or `column=value`
    concept_groups: tuple[int, ...]  # equal for the values of one categorical column, else unique; from 0
    values: NDArray[np.float32]  # (images, attributes), from 0 to 1; NaN is unknown
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)  # continuous ids: what 0 and 1 were

    def title(self, column: int) -> str:
        """The name of the table's column that an attribute came from."""
        group = self.concept_groups[column]
        ids = [key for key, other in zip(self.ids, self.concept_groups, strict=True) if other == group]
        starts = (ids[0][:place] for place in range(len(ids[0]), 0, -1) if ids[0][place : place + 1] == "=")
        shared = (start for start in starts if all(key.startswith(f"{start}=") for key in ids))
        return ids[0] if len(ids) == 1 else next(shared, ids[0])


@dataclass(frozen=True)
class Dataset:
    """Pictures with their classes, splits and annotations."""

    pictures: tuple[Picture, ...]
    classes: tuple[str, ...]
    labels: NDArray[np.int64]  # (images,), indices into `classes`
    splits: NDArray[np.str_]  # (images,), one of SPLITS, or "" while undecided
    groups: NDArray[np.int64]  # (images,), images with equal numbers must share a split
    attributes: Attributes | None = None
    notes: tuple[Note, ...] = ()
    made_splits: tuple[str, ...] = ()  # the splits that antehoc drew, not the user
    scale: Scale | None = None  # that of every picture
    metadata: dict[str, NDArray[np.object_]] = field(
        default_factory=dict
    )  # the table's other columns, as text
    grouped_by: str = ""  # the column among those that gave the groups
    emphasis: NDArray[np.float32] | None = None  # (images,): how much each counts within its class
    # With several labels an image, (images, classes). `labels` then has each image's rarest, or one past the
    # last for none, and serves only to draw samples and splits in which every label has its say.
    tags: NDArray[np.bool_] | None = None

    def __len__(self) -> int:
        return len(self.pictures)

    def label(self, row: int) -> str:
        """For people."""
        return spelled(self.labels_of(row))

    def labels_of(self, row: int) -> tuple[str, ...]:
        if self.tags is None:
            return (self.classes[self.labels[row]],)
        return tuple(self.classes[label] for label in np.flatnonzero(self.tags[row]))

    @property
    def members(self) -> NDArray[np.bool_]:
        """(images, classes): whether the image has that label."""
        return self.labels[:, None] == np.arange(len(self.classes)) if self.tags is None else self.tags

    def rows_of(self, label: int) -> NDArray[np.int64]:
        return np.flatnonzero(self.labels == label if self.tags is None else self.tags[:, label])

    @property
    def class_sizes(self) -> NDArray[np.int64]:
        return (
            np.bincount(self.labels, minlength=len(self.classes)) if self.tags is None else self.tags.sum(0)
        )

    @property
    def learned_splits(self) -> tuple[str, ...]:
        """Validation images that antehoc set aside are the user's training images, and may be learned too."""
        return ("train", "val") if "val" in self.made_splits else ("train",)

    def tagged(self, tags: NDArray[np.bool_]) -> Self:
        """With any number of labels an image."""
        sizes = np.where(tags, tags.sum(0), len(tags) + 1)
        rarest = np.where(tags.any(1), sizes.argmin(1), tags.shape[1])
        return replace(self, tags=tags, labels=rarest.astype(np.int64))

    def in_classes(self, classes: tuple[str, ...]) -> Self:
        """The same labels, numbered by other classes. Those lack none that an image has."""
        numbers = {name: place for place, name in enumerate(classes)}
        places = np.array([numbers.get(name, -1) for name in self.classes], dtype=np.int64)
        if self.tags is None:
            return replace(self, classes=classes, labels=places[self.labels])
        tags = np.zeros((len(self), len(classes)), bool)
        tags[:, places[places >= 0]] = self.tags[:, places >= 0]
        return replace(self, classes=classes).tagged(tags)

    def names(self, chosen: NDArray[np.bool_]) -> list[str]:
        return [self.pictures[row].name for row in np.flatnonzero(chosen)]

    def files(self) -> dict[int, Path]:
        """The path of each row whose image is a file."""
        return {row: each.source for row, each in enumerate(self.pictures) if isinstance(each.source, Path)}

    def noted(self, *notes: Note) -> Self:
        return replace(self, notes=(*self.notes, *notes))

    def take(self, rows: Sequence[int] | NDArray[np.integer]) -> Self:
        """These images, in this order."""
        index = np.asarray(rows, dtype=np.int64)
        return replace(
            self,
            pictures=tuple(self.pictures[row] for row in index),
            labels=self.labels[index],
            splits=self.splits[index],
            groups=self.groups[index],
            attributes=self.attributes and replace(self.attributes, values=self.attributes.values[index]),
            metadata={title: cells[index] for title, cells in self.metadata.items()},
            emphasis=None if self.emphasis is None else self.emphasis[index],
            tags=None if self.tags is None else self.tags[index],
        )

    def scaled(self, scale: Scale | None) -> Self:
        """With this scale on every picture."""
        if scale == self.scale:
            return self
        pictures = tuple(replace(picture, scale=scale) for picture in self.pictures)
        return replace(self, pictures=pictures, scale=scale)

    def split(self, *names: str) -> Self:
        """The images of the named splits."""
        return self.take(np.flatnonzero(np.isin(self.splits, names)))
