"""The images to judge a trained model on."""

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from antehoc.config import DataOptions
from antehoc.data.checking import check, copies
from antehoc.data.dataset import Attributes, Dataset
from antehoc.data.notes import Note
from antehoc.data.readers.sources import read_for_run
from antehoc.data.tables.attributes import align
from antehoc.errors import AntehocError

SEEN = "The model was trained on all these images, so the figures are too good."


def own_test_split(trained_on: Dataset) -> Dataset:
    """The run's test images; if it had too few for any, the next best, with a warning."""
    if "test" in trained_on.splits:
        return trained_on.split("test")
    images = trained_on.split("val" if "val" in trained_on.splits else "train")
    return images.noted(Note("warning", "test", f"There are no test images. {SEEN}"))


def new_test_split(data: Any, attributes: Any, options: DataOptions, trained_on: Dataset) -> Dataset:
    """DATA's test split, or else all of it, in the run's classes and without the run's training photos."""
    dataset = check(read_for_run(data, attributes, options), trained_on)
    if "test" in dataset.splits:
        dataset = dataset.split("test")
    names = set(compress(dataset.classes, dataset.class_sizes))
    if strangers := sorted(names - set(trained_on.classes)):
        raise AntehocError(
            f"The model does not know the class {strangers[0]!r}; "
            f"it has {', '.join(trained_on.classes[:10])}. "
            "Remove or rename the classes that it was not trained on."
        )
    dataset = dataset.in_classes(trained_on.classes)
    if (given := trained_on.attributes) is not None:
        found = dataset.attributes
        aligned = align(found, given) if found else _recalled(dataset, trained_on, given)
        dataset = replace(dataset, attributes=aligned)

    seen = _seen(dataset, trained_on)
    if seen.all():
        return dataset.noted(Note("warning", "test", SEEN))
    cause = "is one of the training images, so it is left out."
    leaks = [Note("leak", name, f"{name} {cause}") for name in dataset.names(seen)]
    return dataset.take(np.flatnonzero(~seen)).noted(*leaks)


def _seen(dataset: Dataset, trained_on: Dataset) -> NDArray[np.bool_]:
    """Which images the model has learned from, as these files or as copies of them."""
    learned = trained_on.split(*trained_on.learned_splits).pictures
    keys = {picture.key for picture in learned}
    seen = np.array([picture.key in keys for picture in dataset.pictures])
    # The run's own images were compared before it was trained.
    compared = {picture.key for picture in trained_on.pictures}
    if new := [row for row, picture in enumerate(dataset.pictures) if picture.key not in compared]:
        seen[new] = copies(dataset.take(new).pictures, learned)
    return seen


def _recalled(dataset: Dataset, trained_on: Dataset, given: Attributes) -> Attributes:
    """The annotations that the run has for these images."""
    rows = {picture.key: row for row, picture in enumerate(trained_on.pictures)}
    padded = np.pad(given.values, ((0, 1), (0, 0)), constant_values=np.nan)  # a last row, of unknowns
    return replace(given, values=padded[[rows.get(picture.key, -1) for picture in dataset.pictures]])
