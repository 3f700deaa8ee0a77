"""Labels that a reviewer has put right. They are kept with the run, and the user's files stay as they are."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from antehoc.data.dataset import Dataset
from antehoc.errors import AntehocError, unknown


@dataclass(frozen=True)
class Relabel:
    """The right label of one image."""

    image: str  # its name, for people
    key: str  # the hash of its content, by which it is found
    labels: tuple[str, ...]
    was: tuple[str, ...]


def combined(relabels: Iterable[Relabel]) -> tuple[Relabel, ...]:
    """One an image: from the label in the user's data to the last that it was given."""
    by_key: dict[str, Relabel] = {}
    for each in relabels:
        by_key[each.key] = replace(each, was=by_key.get(each.key, each).was)
    return tuple(each for each in by_key.values() if set(each.labels) != set(each.was))


def relabelled(dataset: Dataset, relabels: Iterable[Relabel]) -> Dataset:
    """With the corrections of the images that still have the label that was found wrong."""
    by_key = {each.key: each for each in relabels}
    if not by_key:
        return dataset
    members = dataset.members.copy()
    for row, picture in enumerate(dataset.pictures):
        each = by_key.get(picture.key)
        if each is None or set(each.was) != set(dataset.labels_of(row)):
            continue
        for name in set(each.labels) - set(dataset.classes):
            raise unknown("class", name, dataset.classes)
        if dataset.tags is None and len(each.labels) != 1:
            raise AntehocError(f"The review gives {each.image} {len(each.labels)} labels. Give it one.")
        members[row] = [name in each.labels for name in dataset.classes]
    return replace(dataset, labels=members.argmax(1)) if dataset.tags is None else dataset.tagged(members)
