"""Which column of a table holds the images, the labels, the splits and the groups."""

from collections.abc import Iterable
from typing import NamedTuple

from antehoc.config import DataOptions
from antehoc.data.listing import is_image_name
from antehoc.data.tables.table import Table, plain
from antehoc.errors import AntehocError, unknown

LABEL_NAMES = ("label", "labels", "class", "class_name", "label_name")  # these are never an attribute
# In order of preference, and compared without case, spaces or punctuation.
USUAL_NAMES = {
    "image": (
        *("image", "images", "image_path", "img_path", "file_path", "path", "file_name", "file", "img"),
        *("image_file", "image_name", "img_name", "photo", "picture", "image_id"),
    ),
    "label": (*LABEL_NAMES, "species", "diagnosis", "category", "target"),
    "split": ("split", "subset", "partition", "set"),
    "group": ("group", "group_id", "patient", "patient_id"),
}
COLUMN_OPTIONS = [f"{role}_column" for role in USUAL_NAMES]
CELLS_SAMPLED = 20


class ColumnError(AntehocError):
    """An option names a column that the data lacks or cannot use."""

    def __init__(self, message: str, option: str = "") -> None:
        super().__init__(message)
        self.option = option


class Roles(NamedTuple):
    image: str | None
    label: str | None
    split: str | None
    group: str | None


def find_column(table: Table, name: str) -> str | None:
    """The column of this name, exactly or else but for case and punctuation."""
    if name in table.columns:
        return name
    return next((title for title in table.columns if plain(name) and plain(title) == plain(name)), None)


def require_column(table: Table, name: str, option: str) -> str:
    title = find_column(table, name)
    if title is None:
        raise ColumnError(str(unknown(f"column in {table.name} named", name, table.columns)), option)
    return title


def refuse_columns(options: DataOptions, names: Iterable[str], cause: str) -> None:
    """Stop if one of these options was given."""
    for name in names:
        if getattr(options, name):
            raise ColumnError(f"--{name.replace('_', '-')} cannot be used: {cause}", name)


def require_columns(table: Table, options: DataOptions) -> None:
    for option in COLUMN_OPTIONS:
        if name := getattr(options, option):
            require_column(table, name, option)


def find_roles(table: Table, options: DataOptions) -> Roles:
    """The columns named in the options, where the table has them, and else the usual ones."""
    asked = {role: getattr(options, f"{role}_column") for role in Roles._fields}
    found = {role: find_column(table, name) for role, name in asked.items() if name}
    for role, names in USUAL_NAMES.items():
        if found.get(role) is None:
            titles = [title for name in names if (title := find_column(table, name))]
            if role == "image":
                with_images = [title for title in (*titles, *table.columns) if _holds_images(table, title)]
                titles = with_images + titles
            found[role] = next((title for title in titles if title not in found.values()), None)
    return Roles(**found)


def _holds_images(table: Table, title: str) -> bool:
    return any(
        is_image_name(value) if isinstance(value, str) else not isinstance(value, dict) or "bytes" in value
        for value in table.columns[title][:CELLS_SAMPLED]
    )
