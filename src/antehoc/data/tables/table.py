"""A table as named columns of cells, whatever format it came in."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from antehoc.data import limits
from antehoc.errors import AntehocError

INVISIBLE = "\0 \t\r\n\u00a0\u200b\u202f\u3000\ufeff"

Titled = tuple[str, list[Any]]  # a column's title and cells


@dataclass(frozen=True)
class Table:
    name: str
    folder: Path | None  # what paths in it are relative to
    columns: dict[str, list[Any]]  # trimmed text, "" if blank; images stay what they are
    rows: list[int]  # their numbers, as a spreadsheet shows them
    separator: str = ""

    def at(self, index: int) -> str:
        return f"{self.name}, row {self.rows[index]}"


def plain(name: str) -> str:
    """A name without what people vary freely: case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def is_frame(value: Any) -> bool:
    return hasattr(value, "columns") and hasattr(value, "iloc")


def cell(value: Any) -> Any:
    """Numbers as the text that a spreadsheet shows, so that all formats are read alike from here on."""
    if isinstance(value, str):
        return value.strip(INVISIBLE)
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else str(value).removesuffix(".0")
    if isinstance(value, bytes | dict) or hasattr(value, "getbands") or getattr(value, "shape", None):
        return value
    return "" if value is None else str(value)


def check_shape(name: str, rows: int, columns: int) -> None:
    for count, limit, unit in (
        (rows, limits.MAX_TABLE_ROWS, "rows"),
        (columns, limits.MAX_TABLE_COLUMNS, "columns"),
        (rows * columns, limits.MAX_TABLE_CELLS, "cells"),
    ):
        if count > limit:
            raise AntehocError(f"{name} is over the limit of {limit:,} {unit}. Leave out what is not needed.")


def from_columns(
    name: str, folder: Path | None, columns: Iterable[Titled], rows: list[int], separator: str = ""
) -> Table:
    named: dict[str, list[Any]] = {}
    for position, (title, cells) in enumerate(columns, 1):
        if not title and not any(cells):
            continue
        title = " ".join(title.split()) or f"Unnamed: {position}"
        if title in named:
            raise AntehocError(f"{name} has two columns named {title!r}. Rename or remove one.")
        named[title] = cells
    if not rows or not named:
        raise AntehocError(f"{name} has no rows under its header. Add a row for each image.")
    return Table(name, folder, named, rows, separator)
