"""The two annotated data sets of the paper: CUB-200-2011 (birds) and Animals with Attributes 2."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from antehoc.config import DataOptions
from antehoc.data.dataset import Attributes, Dataset, Picture
from antehoc.data.notes import Note
from antehoc.data.readers.folders import class_samples
from antehoc.data.samples import Sample, assemble
from antehoc.data.tables.attributes import attach
from antehoc.data.tables.matching import Links, link_classes, link_images
from antehoc.data.tables.text import numbered, parsing
from antehoc.errors import AntehocError

NOT_VISIBLE = 1  # CUB's lowest certainty
PERCENT = (0.0, 100.0)

# The attributes kept by Koh et al., "Concept Bottleneck Models" (2020), counted from 0.
# fmt: off
USUAL_112 = (
    1, 4, 6, 7, 10, 14, 15, 20, 21, 23, 25, 29, 30, 35, 36, 38, 40, 44, 45, 50, 51, 53, 54, 56, 57, 59, 63,
    64, 69, 70, 72, 75, 80, 84, 90, 91, 93, 99, 101, 106, 110, 111, 116, 117, 119, 125, 126, 131, 132, 134,
    145, 149, 151, 152, 153, 157, 158, 163, 164, 168, 172, 178, 179, 181, 183, 187, 188, 193, 194, 196, 198,
    202, 203, 208, 209, 211, 212, 213, 218, 220, 221, 225, 235, 236, 238, 239, 240, 242, 243, 244, 249, 253,
    254, 259, 260, 262, 268, 274, 277, 283, 289, 292, 293, 294, 298, 299, 304, 305, 308, 309, 310, 311,
)
# fmt: on


def is_cub(folder: Path) -> bool:
    return (folder / "images.txt").is_file() and (folder / "image_class_labels.txt").is_file()


def is_awa(folder: Path) -> bool:
    return (folder / "predicates.txt").is_file() and (folder / "classes.txt").is_file()


def read_cub(folder: Path) -> Dataset:
    """The images that images.txt lists: copies of CUB hold stray files too."""
    files, classes = numbered(folder / "images.txt"), numbered(folder / "classes.txt")
    with parsing(path := folder / "image_class_labels.txt"):
        numbers = numbered(path)
        labels = {image: classes[int(numbers[image])] for image in files}
    splits = dict.fromkeys(files, "")
    if (path := folder / "train_test_split.txt").exists():
        with parsing(path):
            flags = numbered(path)
            splits = {image: {"1": "train", "0": "test"}[flags[image]] for image in files}
    samples = [
        Sample(Picture(name, folder / "images" / name), labels[image], splits[image])
        for image, name in files.items()
    ]
    return assemble(samples, str(folder))


def read_awa(folder: Path) -> Dataset:
    """No splits: trainclasses.txt divides classes for zero-shot learning, not images."""
    samples, notes = [], []
    for name in numbered(folder / "classes.txt").values():
        images = folder / "JPEGImages" / name
        if images.is_dir():
            samples += class_samples(images, name)
        else:
            notes.append(Note("warning", name, f"The class {name!r} has no folder in JPEGImages."))
    return assemble(samples, str(folder), notes)


def annotate_cub(dataset: Dataset, folder: Path, options: DataOptions) -> Dataset:
    places = [place / "attributes.txt" for place in (folder / "attributes", folder, folder.parent)]
    names = list(numbered(next(filter(Path.is_file, places), places[0])).values())
    by_image = folder / "attributes" / "image_attribute_labels.txt"
    shares = options.attribute_values == "continuous"
    level = options.attribute_level or ("image" if by_image.is_file() and not shares else "class")
    values: NDArray[np.floating]
    if level == "image":
        if not by_image.is_file():
            raise AntehocError(f"{by_image} does not exist. Restore it, or use --attribute-level class.")
        files = numbered(folder / "images.txt")
        values, shares = _per_image(by_image, list(files), len(names)), False
        links = link_images(dataset, list(files.values()), lambda row: f"images.txt, line {row + 1}")
    else:
        classes = list(numbered(folder / "classes.txt").values())
        percent = _matrix(folder / "attributes" / "class_attribute_labels_continuous.txt", classes, names)
        values = percent / 100 if shares else np.where(np.isnan(percent), percent, percent >= 50)
        links = link_classes(dataset, classes)
    if options.attribute_set == "112":
        if len(names) != 312:
            raise AntehocError(
                f"{folder} has {len(names)} attributes, not CUB's 312. Use --attribute-set all."
            )
        names, values = [names[index] for index in USUAL_112], values[:, USUAL_112]
    return _attach(dataset, folder, names, values, links, shares)


def annotate_awa(dataset: Dataset, folder: Path, options: DataOptions) -> Dataset:
    classes = list(numbered(folder / "classes.txt").values())
    names = list(numbered(folder / "predicates.txt").values())
    shares = options.attribute_values == "continuous"
    values = _matrix(folder / f"predicate-matrix-{options.attribute_values}.txt", classes, names)
    links = link_classes(dataset, classes)
    return _attach(dataset, folder, names, values / 100 if shares else values, links, shares)


def _matrix(path: Path, classes: Sequence[str], names: Sequence[str]) -> NDArray[np.float32]:
    """A row for each class in the order of classes.txt; a negative entry is unknown."""
    with parsing(path), path.open() as file:
        values = np.loadtxt(file, dtype=np.float32, ndmin=2)
    if values.shape != (len(classes), len(names)):
        raise AntehocError(
            f"{path} has {values.shape[0]} rows of {values.shape[1]} numbers, but there are {len(classes)} "
            f"classes and {len(names)} attributes. Restore the data set's original files."
        )
    values[values < 0] = np.nan
    return values


def _per_image(path: Path, images: Sequence[int], attributes: int) -> NDArray[np.float32]:
    with parsing(path):
        # Only the first four fields, because some lines have a stray sixth.
        image, attribute, present, certainty = np.loadtxt(path, np.int32, usecols=range(4), ndmin=2).T
        values = np.full((max(image.max(), *images) + 1, attributes), np.nan, dtype=np.float32)
        values[image, attribute - 1] = np.where(certainty == NOT_VISIBLE, np.nan, present)
    return values[images]


def _attach(
    dataset: Dataset, folder: Path, names: list[str], values: NDArray[np.floating], links: Links, shares: bool
) -> Dataset:
    if not links:
        raise AntehocError(
            f"{folder} describes none of the data's images or classes, such as {dataset.classes[0]!r}. "
            "Keep the data set's own names, or give a table of attributes."
        )
    ranges = dict.fromkeys(names, PERCENT) if shares else {}
    attributes = Attributes(tuple(names), tuple(range(len(names))), values.astype(np.float32), ranges)
    return attach(dataset, attributes, links, lambda row: f"{folder.name}, entry {row + 1}")
