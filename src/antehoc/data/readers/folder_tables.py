"""The tables among a folder's files: which of them label its images, and how they are joined."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from antehoc.config import DataOptions
from antehoc.data.dataset import Dataset
from antehoc.data.listing import entries
from antehoc.data.notes import Note, file_notes
from antehoc.data.readers.image_list import ImageList
from antehoc.data.samples import Sample, assemble, split_above, split_named
from antehoc.data.tables.formats import TABLE_SUFFIXES, read_table
from antehoc.data.tables.sheets import OneColumnError
from antehoc.data.tables.table import plain
from antehoc.errors import AntehocError

NO_LABELS = re.compile("submission|predict", re.IGNORECASE)
MAIN_TABLES = ("labels", "metadata")
SELDOM_TABLES = (".txt", ".json")  # so one that is none is not blamed
MOST_TABLES = 20  # more in one folder describe an image each


def is_among(attributes: Any, *paths: Path) -> bool:
    return isinstance(attributes, Path) and any(attributes.samefile(path) for path in paths)


def tables_in(folder: Path) -> list[Path]:
    files = (folder / entry.name for entry in entries(folder) if entry.is_file())
    return [path for path in files if path.name.lower().endswith(TABLE_SUFFIXES)]


class FolderTables:
    """Of all `paths` that may be tables, some are `opened`, and of those the `labelling` ones are read."""

    def __init__(self, root: Path, files: dict[str, Path], attributes: Any, options: DataOptions) -> None:
        self.root, self.attributes, self.options = root, attributes, options
        paths = [path for name, path in files.items() if _may_be_table(name)]
        crowd = Counter(path.parent for path in paths if path.suffix != ".parquet")
        self.paths = [path for path in paths if path.parent == root or crowd[path.parent] <= MOST_TABLES]
        self.opened: dict[Path, ImageList] = {}
        self.errors: dict[Path, AntehocError] = {}
        last = [path for path in self.paths if path.suffix == ".json"]  # often a copy of another table
        on_top = [path for path in self.paths if path.parent == root and path not in last]
        deeper = [path for path in self.paths if path.parent != root and path not in last]
        for paths in (on_top, deeper, last):
            self.labelling = self._search(paths)
            if any(not is_among(attributes, path) for path in self.labelling):
                break

    @property
    def first(self) -> ImageList:
        return self.opened[self.labelling[0]]

    def are_attributes(self) -> bool:
        """Whether the one table of labels is also what --attributes names, itself or by its folder."""
        if len(self.labelling) != 1:
            return False
        by_folder = is_among(self.attributes, self.root) and tables_in(self.root) == self.labelling
        return by_folder or is_among(self.attributes, *self.labelling)

    def split_lists(self) -> dict[Path, str]:
        """The text files named for a split, unless the tables of labels are named so themselves."""
        if any(map(self._split, self.labelling)):
            return {}
        texts = _without_trainval([path for path in self.paths if path.suffix == ".txt"])
        words = {path: re.sub("(?<=[a-z])(?=[A-Z])", " ", path.stem) for path in texts}  # TestImages
        return {path: split for path in texts if (split := split_named(words[path]))}

    def raise_fault(self) -> None:
        """Raise the reason why no table labels the images, if there is a table to blame."""
        for path in self.paths:
            likely = path.suffix not in SELDOM_TABLES and (path.parent == self.root or self._split(path))
            if likely and not is_among(self.attributes, path, self.root):
                if path in self.errors:
                    raise self.errors[path]
                if path in self.opened:
                    self.opened[path].read()

    def read(self) -> Dataset:
        for path, error in self.errors.items():
            is_part = self._split(path) and path.suffix == self.labelling[0].suffix
            if is_part and not isinstance(error, OneColumnError):  # a split must not go missing
                raise error
        return self.first.dataset(self.are_attributes()) if len(self.labelling) == 1 else self._joined()

    def unused(self, used: list[Path]) -> list[Note]:
        """A note that names the tables that were not read."""
        names = [
            self._name(path)
            for path in self.paths
            if path not in used
            and not is_among(self.attributes, path, path.parent)
            and (path.suffix not in SELDOM_TABLES or path in self.labelling or self._split(path))
        ]
        rest = ["not read. To use a table, give it as DATA or --attributes."]
        rest += [str(self.errors[path]) for path in self.labelling if path in self.errors]
        return file_notes("warning", names, "table", " ".join(rest))

    def _search(self, paths: list[Path]) -> list[Path]:
        """Open these tables too, and choose those to take the labels from."""
        for path in paths:
            if not NO_LABELS.search(path.stem):
                try:
                    self.opened[path] = ImageList(read_table(path, self.options), self.options, self.root)
                except AntehocError as error:
                    self.errors[path] = error
        chosen = [path for path, image_list in self.opened.items() if image_list.gives_classes()]
        if len(chosen) > 1:
            chosen = [path for path in chosen if not is_among(self.attributes, path)]
        with_label_column = [path for path in chosen if self.opened[path].roles.label]
        chosen = _without_trainval(with_label_column or chosen)  # columns of 0 and 1 may be attributes
        if any(map(self._split, chosen)):
            return chosen
        return [path for path in chosen if path.stem.lower() in MAIN_TABLES] or chosen

    def _joined(self) -> Dataset:
        samples: list[Sample] = []
        notes: list[Note] = []
        owners: dict[Any, Path] = {}  # the table that first listed an image
        for path in self.labelling:
            rows, skipped = self.opened[path].read()
            notes += skipped
            split = self._split(path)
            for sample in rows.values():
                picture = sample.picture
                file = picture.source if isinstance(picture.source, Path) else None
                image = file or (path.name, split)  # images stored within a table go by its name
                owner = owners.setdefault(image, path)
                # An image in two splits is a leak, which is reported later.
                if owner != path and (not split or self._split(owner) in ("", split)):
                    names = ", ".join(map(self._name, self.labelling))
                    raise AntehocError(f"{self.root} holds several tables: {names}. Give one of them.")
                if file and file.is_relative_to(self.root):
                    picture = replace(picture, name=self._name(file))
                samples.append(sample._replace(picture=picture, split=sample.split or split))
        return assemble(samples, str(self.root), notes)

    def _name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def _split(self, path: Path) -> str:
        return split_named(path.stem) or split_above(self._name(path))


def _may_be_table(name: str) -> bool:
    folder, _, file = name.lower().rpartition("/")
    if file.endswith(".txt"):  # most text files are licences, or the boxes of one image
        return not folder or bool(re.search("train|val|test|label|list", file))
    return file.endswith(TABLE_SUFFIXES) or file in ("labels.json", "metadata.json")


def _without_trainval(paths: list[Path]) -> list[Path]:
    """Beside `train`, `trainval` only repeats it and `val`."""
    if any(plain(path.stem) == "train" for path in paths):
        return [path for path in paths if plain(path.stem) != "trainval"]
    return paths
