"""Augmented copies of one photo, known by their names, which must stay in one split."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from antehoc.data.dataset import Dataset
from antehoc.data.notes import Note

CHANGES = (
    r"aug(?:mented|mentation)?|[hv]?flip(?:ped)?(?:[\W_]?(?:[hv]|lr|ud|tb|horizontal|vertical))?"
    r"|mirror(?:ed)?|rot(?:ated?|ation)|rot(?=-?\d)|blur(?:red)?|nois[ey]|bright(?:ness|er)?|contrast"
    r"|zoom(?:ed)?|shear(?:ed)?|shift(?:ed)?|crop(?:ped)?|copy|orig(?:inal)?"
)
HINTS = (  # a fast test that most data fails
    *(".rf.", "aug", "flip", "mirror", "rot", "blur", "nois", "bright"),
    *("contrast", "zoom", "shear", "shift", "crop", "copy", "orig"),
)
HASHED = re.compile(r"(.+)\.rf\.[0-9a-z]+|(.+_original_.+)_[0-9a-f-]{36}")  # the source's name, then a hash
SUFFIX = re.compile(rf"(?:[ _.-]+(?:{CHANGES})(?:[\W_]{{0,2}}\d{{1,3}}\)?)?)+$")
PREFIX = re.compile(rf"^(?:(?:{CHANGES})\d*(?:_\d{{1,2}}(?=_))?[\W_]+)+")
FOLDER = re.compile(rf"(?:^|/)(?:{CHANGES})s?(?=/|$)")
NUMBERED = re.compile(r"\d")
YEAR = re.compile(r"(?<!\d)(19|20)\d\d$")  # 2023_aug_01 is a date
MOST_COPIES = 50  # more files than this under one name are a series, such as batch1_aug_001


def _hinted(names: Iterable[str]) -> bool:
    text = "/".join(names)
    return any(hint in text for hint in HINTS)


def group_copies(dataset: Dataset) -> Dataset:
    """The data set with the copies of each photo in one group."""
    names = [picture.name.lower() for picture in dataset.pictures]
    if not _hinted(names):
        return dataset
    families, certain = defaultdict(list), set()
    for row, (name, label) in enumerate(zip(names, dataset.labels.tolist(), strict=True)):
        folder, _, stem = name.rpartition(".")[0].rpartition("/")
        if hashed := HASHED.fullmatch(stem):
            folder, source = "", hashed[1] or hashed[2]
        else:
            folder, source = FOLDER.sub("", folder), PREFIX.sub("", SUFFIX.sub("", stem))
        families[label, folder, source].append(row)
        # Without the original, a source's name must hold a number: cat_aug_1 and cat_aug_2 are two photos.
        if stem and (hashed or source == stem or (NUMBERED.search(source) and not YEAR.search(source))):
            certain.add((label, folder, source))
    copies = [
        rows
        for key, rows in families.items()
        if key in certain and 1 < len(rows) <= MOST_COPIES and _hinted(names[row] for row in rows)
    ]
    if not copies:
        return dataset

    from scipy.cluster.hierarchy import DisjointSet

    groups = dataset.groups.tolist()
    merged = DisjointSet(groups)
    for rows in copies:
        for row in rows:
            merged.merge(groups[rows[0]], groups[row])
    numbers = dataset.groups.copy()
    numbers[:] = [merged[group] for group in groups]
    first, second = (dataset.pictures[row].name for row in copies[0][:2])
    message = (
        f"{sum(map(len, copies)):,} images, such as {first} and {second}, are named as copies of "
        f"{len(copies):,} photos. The copies of a photo are kept together when splits are drawn."
    )
    return replace(dataset, groups=numbers, notes=(*dataset.notes, Note("warning", first, message)))
