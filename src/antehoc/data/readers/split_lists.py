"""Text files such as train.txt and test.txt that name the images of a split, without labels."""

from dataclasses import replace
from pathlib import Path

from antehoc.data.dataset import Dataset
from antehoc.data.notes import Note, file_notes
from antehoc.data.tables.matching import link_images
from antehoc.data.tables.text import fields
from antehoc.errors import AntehocError


def with_listed_splits(dataset: Dataset, lists: dict[Path, str]) -> tuple[Dataset, list[Path]]:
    """A data set without splits gets those of the lists. Also returns the lists that were read."""
    if not lists or any(dataset.splits):
        return dataset, []
    splits = dataset.splits.copy()
    used = []
    try:
        for path, split in lists.items():
            images = _listed_images(dataset, path)
            for image in images:
                if splits[image] not in ("", split):  # the lists of several folds, as a rule
                    name = dataset.pictures[image].name
                    raise AntehocError(f"{name} is listed for both {splits[image]} and {split}.")
                splits[image] = split
            if images:
                used.append(path)
    except AntehocError as error:
        return dataset.noted(Note("warning", path.name, f"The lists of splits are not used. {error}")), []
    if "train" in splits:
        rest = "in no list of a split, and left to training."
        dataset = dataset.noted(*file_notes("warning", dataset.names(splits == ""), "image", rest))
    return replace(dataset, splits=splits), used


def _listed_images(dataset: Dataset, path: Path) -> list[int]:
    """The rows that a file names. One that mostly names other things is no list of these images."""
    names = [line for (line,) in fields(path, 1)]
    links = link_images(dataset, names, lambda row: f"{path.name}, entry {row + 1}", path.parent)
    return [image for _, image in links] if 2 * len(links) > len(names) else []
