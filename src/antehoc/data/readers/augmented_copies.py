"""Augmented copies of one photo, known by their names, which must stay in one split."""

import re
from collections import defaultdict
from dataclasses import replace

from antehoc.data.dataset import Dataset
from antehoc.data.groups import merged
from antehoc.data.listing import folder_and_stem, mentions
from antehoc.data.notes import Note

CHANGES = (
    r"aug(?:mented|mentation)?|[hv]?flip(?:ped)?(?:[\W_]?(?:[hv]|lr|ud|tb|horizontal|vertical))?"
    r"|mirror(?:ed)?|rot(?:ated?|ation)|rot(?=-?\d)|blur(?:red)?|nois[ey]|bright(?:ness|er)?|contrast"
    r"|zoom(?:ed)?|shear(?:ed)?|shift(?:ed)?|crop(?:ped)?|copy|orig(?:inal)?"
)
HINTS = ".rf. aug flip mirror rot blur nois bright contrast zoom shear shift crop copy orig"
HASHED = re.compile(r"(.+)\.rf\.[0-9a-z]+|(.+_original_.+)_[0-9a-f-]{36}")  # the source's name, then a hash
SUFFIX = re.compile(rf"(?:[ _.-]+(?:{CHANGES})(?:[\W_]{{0,2}}\d{{1,3}}\)?)?)+$")
PREFIX = re.compile(rf"^(?:(?:{CHANGES})\d*(?:_\d{{1,2}}(?=_))?[\W_]+)+")
FOLDER = re.compile(rf"(?:^|/)(?:{CHANGES})s?(?=/|$)")
YEAR = re.compile(r"(?<!\d)(19|20)\d\d$")  # 2023_aug_01 is a date
MOST_COPIES = 50  # more files than this under one name are a series, such as batch1_aug_001


def group_copies(dataset: Dataset) -> Dataset:
    """The data set with the copies of each photo in one group."""
    if not mentions((picture.name for picture in dataset.pictures), HINTS):
        return dataset
    places = [folder_and_stem(picture.name.lower()) for picture in dataset.pictures]
    by_source = defaultdict(list)
    for row, label in enumerate(dataset.labels.tolist()):
        by_source[label, *_source(*places[row])].append(row)
    copies = [
        rows
        for (_, _, source), rows in by_source.items()
        if 1 < len(rows) <= MOST_COPIES and _are_copies(source, {places[row] for row in rows})
    ]
    if not copies:
        return dataset
    groups = merged(dataset.groups, ((rows[0], row) for rows in copies for row in rows))
    first, second = (dataset.pictures[row].name for row in copies[0][:2])
    message = (
        f"{sum(map(len, copies)):,} images, such as {first} and {second}, are named as copies of "
        f"{len(copies):,} photos. The copies of a photo are kept together when splits are drawn."
    )
    return replace(dataset, groups=groups).noted(Note("warning", first, message))


def _source(folder: str, stem: str) -> tuple[str, str]:
    """The folder and stem without what an augmentation adds to them."""
    if hashed := HASHED.fullmatch(stem):
        return "", hashed[1] or hashed[2]
    return FOLDER.sub("", folder), PREFIX.sub("", SUFFIX.sub("", stem))


def _are_copies(source: str, places: set[tuple[str, str]]) -> bool:
    if len(places) == 1:  # 1.jpg and 1.png are two photos
        return False
    # Without the original, a source's name must hold a number: cat_aug_1 and cat_aug_2 are two photos.
    numbered = bool(re.search(r"\d", source)) and not YEAR.search(source)
    return numbered or any(stem == source or HASHED.fullmatch(stem) for _, stem in places if stem)
