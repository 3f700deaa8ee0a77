"""Where a folder's labels are: in the names of its folders, or in tables among its files."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from antehoc.config import DataOptions
from antehoc.data.dataset import Dataset
from antehoc.data.listing import counted, entries, is_image_name, unread_files, walk
from antehoc.data.notes import Note
from antehoc.data.readers.folders import has_class_folders, read_folders
from antehoc.data.readers.image_list import ImageList
from antehoc.data.samples import Sample, assemble, split_above, split_named
from antehoc.data.tables.columns import LABEL_NAMES, ColumnError, find_roles, open_table
from antehoc.data.tables.table import TABLE_SUFFIXES, OneColumnError, plain
from antehoc.errors import AntehocError

NO_LABELS = re.compile("submission|predict", re.IGNORECASE)
MAIN_TABLES = ("labels", "metadata")
MOST_TABLES = 20  # more in one folder describe an image each
# images, part_1, P001, 00 or 3f; but 0 and 1, or grade_1, are usual names of classes.
SHARD = re.compile(
    r"(jpeg)?images?|imgs?|data|[0-9a-f]{2}|0\d+|\d{4}.*|(?!class|label|grade|stage|level|type)\D+\d.*"
)
PART = re.compile(r"(part|shard|batch|chunk)\W?_?\d+$", re.IGNORECASE)  # never a class beside a table


def is_among(attributes: Any, *paths: Path) -> bool:
    return isinstance(attributes, Path) and any(attributes.samefile(path) for path in paths)


def tables_in(folder: Path) -> list[Path]:
    return [
        folder / e.name for e in entries(folder) if e.name.lower().endswith(TABLE_SUFFIXES) and e.is_file()
    ]


def read_folder(folder: Path, attributes: Any, options: DataOptions) -> tuple[Dataset, bool]:
    """The data set, and whether a table was read for it."""
    files = dict(walk(folder, images=False))
    unread = unread_files(files)
    tables = _Tables(folder, files, attributes, options)
    try:
        dataset = _choose(folder, tables)
    except ColumnError:
        raise
    except AntehocError as error:
        if tables.lists or not unread:
            raise
        raise AntehocError(" ".join([str(error), *(note.message for note in unread)])) from error
    return replace(dataset, notes=(*dataset.notes, *unread, *tables.notes())), tables.used


class _Tables:
    """The tables in a folder, and those among them that list images with labels."""

    def __init__(self, root: Path, files: dict[str, Path], attributes: Any, options: DataOptions) -> None:
        self.root, self.attributes = root, attributes
        self.used = False
        self.found: dict[Path, ImageList] = {}
        self.errors: dict[Path, AntehocError] = {}
        self.lists: list[Path] = []
        paths = [path for name, path in files.items() if _may_list(name)]
        crowd = Counter(path.parent for path in paths if path.suffix != ".parquet")
        self.paths = [p for p in paths if p.parent == root or crowd[p.parent] <= MOST_TABLES]
        for on_top in (True, False):
            for path in self.paths:
                if (path.parent == root) == on_top and not NO_LABELS.search(path.stem):
                    try:
                        self.found[path] = ImageList(open_table(path, options), options, root)
                    except AntehocError as error:
                        self.errors[path] = error
            self.lists = self._lists()
            if any(not is_among(attributes, path) for path in self.lists):
                break

    def _lists(self) -> list[Path]:
        lists = [path for path, image_list in self.found.items() if _labels_images(image_list)]
        if len(lists) > 1:
            lists = [path for path in lists if not is_among(self.attributes, path)]
        lists = [path for path in lists if self.found[path].roles.label] or lists  # 0 and 1 may be attributes
        if any(plain(path.stem) == "train" for path in lists):
            lists = [path for path in lists if plain(path.stem) != "trainval"]
        if any(map(self._split, lists)):
            return lists
        return [path for path in lists if path.stem.lower() in MAIN_TABLES] or lists

    def _name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def _split(self, path: Path) -> str:
        return split_named(path.stem) or split_above(self._name(path))

    def are_attributes(self) -> bool:
        """Whether the one list is also what --attributes names, itself or by its folder."""
        if len(self.lists) != 1:
            return False
        by_folder = is_among(self.attributes, self.root) and tables_in(self.root) == self.lists
        return by_folder or is_among(self.attributes, *self.lists)

    def explain(self) -> None:
        """Raise the reason why no table labels the images, if there is a table to blame."""
        for path in self.paths:
            likely = path.suffix != ".txt" and (path.parent == self.root or self._split(path))
            if likely and not is_among(self.attributes, path, self.root):
                if path in self.errors:
                    raise self.errors[path]
                if path in self.found:
                    self.found[path].read()

    def read(self) -> Dataset:
        for path, error in self.errors.items():
            is_part = self._split(path) and path.suffix == self.lists[0].suffix
            if is_part and not isinstance(error, OneColumnError):  # a split must not go missing
                raise error
        if len(self.lists) == 1:
            return self.found[self.lists[0]].dataset(self.are_attributes())
        samples: list[Sample] = []
        notes: list[Note] = []
        owners: dict[Any, Path] = {}
        for path in self.lists:
            rows, skipped = self.found[path].read()
            notes += skipped
            split = self._split(path)
            for picture, label, own_split, group in rows.values():
                file = picture.source if isinstance(picture.source, Path) else None
                owner = owners.setdefault(
                    file or (path.name, split), path
                )  # images within a table go by its name
                # An image in two splits is a leak, which is reported later.
                if owner != path and (not split or self._split(owner) in ("", split)):
                    names = ", ".join(map(self._name, self.lists))
                    raise AntehocError(f"{self.root} holds several tables: {names}. Give one of them.")
                if file and file.is_relative_to(self.root):
                    picture = replace(picture, name=self._name(file))
                samples.append(Sample(picture, label, own_split or split, group))
        return assemble(samples, str(self.root), notes)

    def notes(self) -> list[Note]:
        """Name the tables that were not read."""
        names = [
            self._name(path)
            for path in self.paths
            if not (self.used and path in self.lists)
            and not is_among(self.attributes, path, path.parent)
            and (path.suffix != ".txt" or path in self.lists or self._split(path))
        ]
        if not names:
            return []
        cause = "".join(f" {self.errors[path]}" for path in self.lists if path in self.errors)
        message = (
            f"{counted(names, 'table')} not read. To use a table, give it as DATA or --attributes.{cause}"
        )
        return [Note("warning", names[0], message)]


def _may_list(name: str) -> bool:
    name = name.lower()
    if name.endswith(".txt"):  # most text files are licences, or the boxes of one image
        return "/" not in name or bool(re.search("train|val|test|label|list", name.rpartition("/")[2]))
    return name.endswith(TABLE_SUFFIXES)


def _labels_images(image_list: ImageList) -> bool:
    """Pairs of image and mask are no labels, and neither are a model's answers."""
    table, label = image_list.table, image_list.roles.label
    if label and is_image_name(str(table.columns[label][0])):
        return False
    return image_list.has_labels() and not {"probability", "unfamiliar"} <= table.columns.keys()


def _choose(folder: Path, tables: _Tables) -> Dataset:
    lists = [tables.found[path] for path in tables.lists]
    asked = any(image_list.options.label_column for image_list in lists)
    sorted_samples: list[Sample] = []
    notes: list[Note] = []
    try:
        sorted_samples, notes = read_folders(folder)
    except AntehocError:
        if not lists:
            tables.explain()
            raise
    several_classes = len({sample.label for sample in sorted_samples}) > 1
    if not lists:
        if not several_classes or all(PART.search(sample.label) for sample in sorted_samples):
            tables.explain()
        return assemble(sorted_samples, str(folder), notes)
    on_top = tables.lists[0].parent == folder and find_roles(lists[0].table, lists[0].options, False).label
    if asked or not several_classes or (on_top and not has_class_folders(folder)):
        return _listed(folder, tables, tables.read())
    try:
        listed = tables.read()
    except AntehocError as error:
        shards = _are_shards({sample.label for sample in sorted_samples})
        misspelled = isinstance(error, ColumnError) and tables.attributes is None
        if misspelled or (shards and lists[0].roles.label and not tables.are_attributes()):
            raise
        tables.errors[tables.lists[0]] = error
        return assemble(sorted_samples, str(folder), notes)
    return _reconcile(folder, tables, listed, sorted_samples, notes)


def _reconcile(
    folder: Path, tables: _Tables, listed: Dataset, samples: list[Sample], notes: list[Note]
) -> Dataset:
    """Both the folders and a table give classes. A table wins unless that would lose sorted images."""
    first = tables.found[tables.lists[0]]
    rows: dict[Any, int] = {
        picture.source: row for row, picture in enumerate(listed.pictures) if isinstance(picture.source, Path)
    }
    shared = [(sample, rows[sample.picture.source]) for sample in samples if sample.picture.source in rows]
    pairs = {(sample.label, listed.classes[listed.labels[row]]) for sample, row in shared}
    folders, labels = {name for name, _ in pairs}, {label for _, label in pairs}
    agree = len(pairs) == len(folders) == len(labels)
    complete = len(shared) == len(samples)
    named = all(not label.isdecimal() for label in labels)
    # `category` or `species` may as well be an attribute of images that are sorted by something else.
    meant = plain(first.roles.label or "") in map(plain, LABEL_NAMES) and not tables.are_attributes()
    may_label = bool(first.roles.label) or not tables.are_attributes()
    over_shards = may_label and _are_shards(folders) and not labels <= folders
    if over_shards and not agree:
        return _listed(folder, tables, listed)
    if meant and complete and (named or not agree):
        return _listed(folder, tables, listed)
    most = 2 * len(shared) > len(samples)
    if meant and most and not agree and not is_among(tables.attributes, *tables.found):
        raise AntehocError(
            f"{first.table.name} and the folders in {folder} give different classes, and the table "
            f"lists only {len(shared):,} of the {len(samples):,} images. To use its classes, give "
            f"{tables.lists[0]} as DATA. To use the folders, move the table or give it as --attributes."
        )
    if agree and shared and (first.roles.split or first.roles.group or len(tables.lists) > 1):
        tables.used = True
        for index, sample in enumerate(samples):
            if (row := rows.get(sample.picture.source)) is not None:
                split = sample.split or str(listed.splits[row])
                samples[index] = sample._replace(split=split, group=str(listed.groups[row]))
    return assemble(samples, str(folder), notes)


def _are_shards(names: set[str]) -> bool:
    """Whether folders are named for storage, and differ only in their numbers."""
    names = {name.lower() for name in names}
    patterns = {re.sub(r"^[0-9a-f]{2}$|\d+", "#", name) for name in names}
    return len(patterns) == 1 and all(map(SHARD.fullmatch, names))


def _listed(folder: Path, tables: _Tables, dataset: Dataset) -> Dataset:
    """Settle on the tables' data set, and count the images that they do not list."""
    tables.used = True
    sources = {picture.source for picture in dataset.pictures if isinstance(picture.source, Path)}
    names = [name for name, path in walk(folder) if path not in sources]
    if not names:
        return dataset
    note = Note("skipped", names[0], f"{counted(names, 'image')} not labelled by {tables.lists[0].name}.")
    return replace(dataset, notes=(*dataset.notes, note))
