"""Whether a folder's classes are the names of its folders, or the labels in a table among its files."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from antehoc.config import DataOptions
from antehoc.data.dataset import Dataset
from antehoc.data.groups import group_numbers
from antehoc.data.listing import unread_files, walk
from antehoc.data.notes import Note, file_notes
from antehoc.data.readers.folder_tables import FolderTables, is_among
from antehoc.data.readers.folders import has_class_folders, read_folders
from antehoc.data.readers.split_lists import with_listed_splits
from antehoc.data.tables.columns import ColumnError, find_roles
from antehoc.errors import AntehocError

# images, part_1, P001, 00 or 3f; but 0 and 1, grade_1 and WordNet ids are usual names of classes.
SHARD = re.compile(
    r"(jpeg)?images?|imgs?|data|[0-9a-f]{2}|0\d+|\d{4}.*|(?!class|label|grade|stage|level|type|n\d{8}$)\D+\d.*"
)
ATTRIBUTES = re.compile("attribute|concept", re.IGNORECASE)
PART = re.compile(r"(part|shard|batch|chunk|^images)\W?_?\d+$", re.IGNORECASE)  # never a class


def read_folder(root: Path, attributes: Any, options: DataOptions) -> tuple[Dataset, bool]:
    """The data set, and whether a table was read for it."""
    files = dict(walk(root, images=False))
    unread = unread_files(files)
    tables = FolderTables(root, files, attributes, options)
    if tables.labelling:
        dataset, from_table = _from_either(tables)
    else:
        try:
            dataset, from_table = _from_folders(tables), False
        except AntehocError as error:
            if not unread or isinstance(error, ColumnError):
                raise
            raise AntehocError(" ".join([str(error), *(note.message for note in unread)])) from error
    dataset, split_lists = with_listed_splits(dataset, tables.split_lists())
    used = [*tables.labelling, *split_lists] if from_table else split_lists
    return dataset.noted(*unread, *tables.unused(used)), from_table


def _from_folders(tables: FolderTables) -> Dataset:
    """Where the folders give no true classes, a faulty table is the likelier cause."""
    try:
        dataset = read_folders(tables.root)
    except AntehocError:
        tables.raise_fault()
        raise
    if len(dataset.classes) < 2 or all(map(PART.search, dataset.classes)):
        tables.raise_fault()
    return dataset


def _from_either(tables: FolderTables) -> tuple[Dataset, bool]:
    """A table wins unless that would lose images that the user has sorted into classes."""
    by_folder = _rival_folders(tables)
    if by_folder is None:
        return _noting_unlisted(tables.read(), tables), True
    try:
        by_table = tables.read()
    except AntehocError as error:
        misspelled = isinstance(error, ColumnError) and tables.attributes is None
        if misspelled or _is_needed(tables, by_folder):
            raise
        tables.errors[tables.labelling[0]] = error
        return by_folder, False

    shared = _Overlap(by_folder, by_table)
    if not shared.agree and _labels_shards(tables, by_table, shared):
        return _noting_unlisted(by_table, tables).noted(*_overruled(shared.folders, tables)), True
    # `category` or `species` may as well be an attribute of images that are sorted by something else.
    if tables.first.says_label() and not tables.are_attributes():
        only_numbers_folders = shared.agree and any(map(str.isdecimal, shared.labels))
        if len(shared.rows) == len(by_folder) and not only_numbers_folders:
            return _noting_unlisted(by_table, tables), True
        lists_most = 2 * len(shared.rows) > len(by_folder)
        if lists_most and not shared.agree and not is_among(tables.attributes, *tables.opened):
            raise AntehocError(
                f"{tables.first.table.name} and the folders in {tables.root} give different classes, and the "
                f"table lists only {len(shared.rows):,} of the {len(by_folder):,} images. To use its "
                f"classes, give {tables.labelling[0]} as DATA. To use the folders, move the table or give "
                "it as --attributes."
            )
    has_more = tables.first.roles.split or tables.first.roles.group or len(tables.labelling) > 1
    if shared.rows and shared.agree and has_more:
        return _with_splits_and_groups(by_folder, by_table, shared.rows), True
    return by_folder, False


class _Overlap:
    """The images that lie in class folders and are in the table too, with the classes that each gives."""

    def __init__(self, by_folder: Dataset, by_table: Dataset) -> None:
        in_table = {path: row for row, path in by_table.files().items()}
        self.rows = {row: in_table[path] for row, path in by_folder.files().items() if path in in_table}
        pairs = {(by_folder.label(row), by_table.label(table_row)) for row, table_row in self.rows.items()}
        self.folders = {folder for folder, _ in pairs}
        self.labels = {label for _, label in pairs}
        self.agree = len(pairs) == len(self.folders) == len(self.labels)  # one to one, whatever the names


def _rival_folders(tables: FolderTables) -> Dataset | None:
    """The images by class folder, unless the table is asked for or the folders tell no classes apart."""
    if tables.options.label_column:
        return None
    on_top = tables.labelling[0].parent == tables.root
    usual_label = find_roles(tables.first.table, tables.options).label
    if on_top and usual_label and not has_class_folders(tables.root):
        return None
    with suppress(AntehocError):
        dataset = read_folders(tables.root)
        if len(dataset.classes) > 1:
            return dataset
    return None


def _are_shards(folders: Iterable[str]) -> bool:
    """Whether folders are named for storage, and differ only in their numbers."""
    names = {name.lower() for name in folders}
    patterns = {re.sub(r"^[0-9a-f]{2}$|\d+", "#", name) for name in names}
    return len(patterns) == 1 and all(map(SHARD.fullmatch, names))


def _is_needed(tables: FolderTables, by_folder: Dataset) -> bool:
    """Whether the folders cannot stand in for a faulty table: they are shards, and it has other labels."""
    label = tables.first.roles.label
    if not label or tables.are_attributes() or not _are_shards(by_folder.classes):
        return False
    return any(str(cell) not in by_folder.classes for cell in tables.first.table.columns[label])


def _labels_shards(tables: FolderTables, by_table: Dataset, shared: _Overlap) -> bool:
    """Whether the folders are only storage for the table's images. Bare numbers are often classes."""
    if not _are_shards(shared.folders) or shared.labels <= shared.folders:
        return False
    numbers = all(map(str.isdecimal, shared.folders))
    has_label_column = bool(tables.first.roles.label)
    if tables.are_attributes() or ATTRIBUTES.search(tables.first.table.name):
        return tables.first.says_label() if numbers else has_label_column
    has_blank_rows = any(note.kind == "skipped" for note in by_table.notes)  # as attributes have
    return has_label_column or not (numbers and has_blank_rows)


def _overruled(folders: set[str], tables: FolderTables) -> list[Note]:
    if len(folders) < 2 or tables.first.says_label() or all(map(PART.search, folders)):
        return []
    name = tables.first.table.name
    message = f"The classes come from {name}, not from folders such as {min(folders)}."
    return [Note("warning", name, f"{message} To use the folders, move the table away.")]


def _with_splits_and_groups(by_folder: Dataset, by_table: Dataset, rows: dict[int, int]) -> Dataset:
    splits = by_folder.splits.copy()
    groups = [""] * len(by_folder)
    for row, table_row in rows.items():
        splits[row] = splits[row] or by_table.splits[table_row]
        groups[row] = str(by_table.groups[table_row])
    return replace(by_folder, splits=splits, groups=group_numbers(groups))


def _noting_unlisted(by_table: Dataset, tables: FolderTables) -> Dataset:
    listed = set(by_table.files().values())
    names = [name for name, path in walk(tables.root) if path not in listed]
    rest = f"not labelled by {tables.first.table.name}."
    return by_table.noted(*file_notes("skipped", names, "image", rest))
