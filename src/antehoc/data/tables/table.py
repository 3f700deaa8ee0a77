"""A table from a CSV, TSV, Excel, JSON or Parquet file or a DataFrame, as named columns of cells."""

import csv
import io
import json
import math
import re
import sys
import zipfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from antehoc.data import limits
from antehoc.data.listing import ARCHIVE_SUFFIXES, IMAGE_SUFFIXES, is_image_name
from antehoc.data.tables.text import check_size, parsing, read_text
from antehoc.errors import AntehocError

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".parquet", ".jsonl", ".ndjson")
SEPARATORS = ["\t", ";", "|", ","]  # the comma last, because it also occurs within names
ROWS_ABOVE_HEADER = 100
HEADER_SEARCHED = 1 << 20  # characters
PARQUET_BATCH = 64  # rows; Arrow cannot hold over 2 GiB of one nested column at once
IMAGE_END = re.compile(f'(?:{"|".join(map(re.escape, IMAGE_SUFFIXES))})(?![^\\s,;|"])', re.IGNORECASE)
INVISIBLE = "\0 \t\r\n\u00a0\u200b\u202f\u3000\ufeff"

Row = tuple[int, Sequence[Any]]  # its number as a spreadsheet shows it, and its cells


class OneColumnError(AntehocError):
    """A text file is no table, though it may be a sound list of names."""


@dataclass(frozen=True)
class Table:
    name: str
    folder: Path | None  # what paths in it are relative to
    columns: dict[str, list[Any]]  # trimmed text, "" if blank; images stay what they are
    rows: list[int]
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


def read_table(source: Any, expected: Collection[str]) -> Table:
    """Read a file or DataFrame. The `expected` column names tell the header from titles above it."""
    if is_frame(source):
        return _from_frame(source)
    known = {plain(name) for name in expected}
    suffix = source.suffix.lower()
    with parsing(source):
        if suffix == ".parquet":
            return _from_parquet(source)
        if suffix in (".xlsx", ".xlsm"):
            return _from_workbook(source, known)
        if suffix in (".jsonl", ".ndjson", ".json"):
            return _from_json(source)
        if suffix in (".csv", ".tsv", ".tab", ".txt", ""):
            return _from_text(source, known)
    if suffix in ARCHIVE_SUFFIXES:
        raise AntehocError(f"{source} is an archive. Unpack it, and give the folder or table that was in it.")
    raise AntehocError(
        f"{source} is not a folder or a table. Give a folder, or a CSV, TSV, xlsx, JSONL or Parquet file."
    )


def _check_shape(name: str, rows: int, columns: int) -> None:
    for count, limit, unit in (
        (rows, limits.MAX_TABLE_ROWS, "rows"),
        (columns, limits.MAX_TABLE_COLUMNS, "columns"),
        (rows * columns, limits.MAX_TABLE_CELLS, "cells"),
    ):
        if count > limit:
            raise AntehocError(f"{name} is over the limit of {limit:,} {unit}. Leave out what is not needed.")


def _header_rank(cells: Iterable[Any], known: Collection[str]) -> tuple[int, int]:
    """A header names known columns; failing that, it is the first of the widest rows."""
    names = [plain(str(value)) for value in cells if cell(value) != ""]
    recognised = sum(name in known for name in names) if len(names) > 1 else 0
    return min(recognised, 2), 0 if recognised else len(names)


def _from_text(path: Path, known: Collection[str]) -> Table:
    text = read_text(path)
    top = list(islice(io.StringIO(text[:HEADER_SEARCHED], newline=None), ROWS_ABOVE_HEADER)) or [""]
    start = max(range(len(top)), key=lambda row: _header_rank(re.split("[\t;|,]", top[row]), known))
    if IMAGE_END.search(top[start]):  # a list without a header
        start = next(row for row, line in enumerate(top) if IMAGE_END.search(line))
    lines = islice(io.StringIO(text, newline=None), start, None)
    if _is_spaced(top[start], known):
        return _from_rows(path, enumerate(map(_spaced_cells, lines), start + 1), " ")
    sniffer = csv.Sniffer()
    sniffer.preferred = SEPARATORS
    try:
        separator = sniffer.sniff(top[start].replace('"', "").replace("'", ""), "".join(SEPARATORS)).delimiter
    except csv.Error as error:
        raise OneColumnError(
            f"{path.name} has no header with two or more columns. Name the columns in the first row, "
            "and separate them with commas, semicolons or tabs."
        ) from error
    _check_shape(path.name, text.count("\n") - start - 1, top[start].count(separator) + 1)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)

    odd_quotes = text.count('"') % 2

    def rows() -> Iterator[Row]:
        for number, cells in enumerate(reader, start + 1):
            if cells and "\n" in cells[-1] and odd_quotes:
                raise AntehocError(f"{path.name}, row {number}: a quote is never closed. Close or remove it.")
            yield number, cells

    return _from_rows(path, rows(), separator)


def _is_spaced(line: str, known: Collection[str]) -> bool:
    """Whether a table that starts with this line has only spaces between its columns."""
    if end := IMAGE_END.search(line):
        rest = line[end.end() :]
        return bool(re.match(r'"? +[^\s,;|]', rest)) and "\t" not in line
    return not re.search("[\t;|,]", line) and _header_rank(line.split(), known)[0] > 0


def _spaced_cells(line: str) -> list[str]:
    """An image's name may hold spaces, and so may a class's; numbers are a cell each."""
    end = IMAGE_END.search(line)
    if end is None:
        return line.split()
    image, rest = line[: end.end()].strip(' "'), line[end.end() :].strip(' "\n')
    return [image, *rest.split()] if re.fullmatch(r"[-\d.\s]+", rest) else [image, rest]


def _from_json(path: Path) -> Table:
    """JSON Lines, or a JSON list: an object for each row."""
    text = read_text(path).strip()
    if text.startswith("["):
        records = dict(enumerate(json.loads(text), 1))
    elif path.suffix.lower() == ".json" and not re.match(r"{.*}\s*\n\s*{", text):
        raise AntehocError(f"{path.name} is not a list of rows. Give a JSON object for each image, or a CSV.")
    else:
        records = {}
        for number, line in enumerate(io.StringIO(text, newline=None), 1):
            with parsing(f"{path.name}, row {number}"):
                if line.strip():
                    records[number] = dict(json.loads(line))
    titles = dict.fromkeys(title for record in records.values() for title in record)
    _check_shape(path.name, len(records), len(titles))
    columns = ((title, [cell(record.get(title)) for record in records.values()]) for title in titles)
    return _table(path.name, path.parent, columns, list(records))


def _from_workbook(path: Path, known: Collection[str]) -> Table:
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        check_size(path, sum(member.file_size for member in archive.infolist()), limits.MAX_TABLE_BYTES)
    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
        headers = []
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs store wrong ones
            top = islice(sheet.iter_rows(values_only=True), ROWS_ABOVE_HEADER)
            visible = sheet.sheet_state == "visible"
            headers += [((visible, _header_rank(cells, known)), sheet, row) for row, cells in enumerate(top)]
        if not headers:
            raise AntehocError(f"{path.name} is empty. Give it a header and a row for each image.")
        _, sheet, start = max(headers, key=lambda header: header[0])
        return _from_rows(path, islice(enumerate(sheet.iter_rows(values_only=True), 1), start, None))


def _from_rows(path: Path, rows: Iterator[Row], separator: str = "") -> Table:
    """The first row is the header, unless it names an image."""
    first = next(rows)
    header = [cell(value) for value in first[1]]
    if any(map(is_image_name, header)):
        rows = chain([first], rows)
        filled = [position for position, text in enumerate(header) if text and not is_image_name(text)]
        header = ["" if not text else f"column {position}" for position, text in enumerate(header, 1)]
        if len(filled) == 1:
            header[filled[0]] = "label"
    width = len(header)
    numbers, body = [], []
    for number, raw in rows:
        cells = [sys.intern(cell(value)) for value in raw]  # most cells repeat
        if any(cells[width:]) and separator:
            raise AntehocError(
                f"{path.name}, row {number} has more cells than the header's {width}. "
                f"Put quotes around any value with {separator!r} in it, or name the extra column."
            )
        cells = cells[:width] + [""] * (width - len(cells))
        if any(cells) and cells != header:  # joined files repeat their header
            numbers.append(number)
            body.append(cells)
        if number % 1024 == 0:
            _check_shape(path.name, number, width)
    columns = ([cells[index] for cells in body] for index in range(width))
    return _table(path.name, path.parent, zip(header, columns, strict=True), numbers, separator)


def _from_parquet(path: Path) -> Table:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        layout = file.metadata
        _check_shape(path.name, layout.num_rows, layout.num_columns)
        size = sum(layout.row_group(index).total_byte_size for index in range(layout.num_row_groups))
        check_size(path, size, limits.MAX_PARQUET_BYTES)
        schema = file.schema_arrow
        content: list[list[Any]] = [[] for _ in schema.names]
        for group in range(layout.num_row_groups):
            for batch in file.iter_batches(PARQUET_BATCH, [group], use_threads=False):
                for values, column in zip(content, batch.columns, strict=True):
                    values += column.to_pylist()
    # Hugging Face stores classes as numbers, and their names in the file's metadata.
    described = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    features = described.get("info", {}).get("features", {})
    columns = []
    for name, values in zip(schema.names, content, strict=True):
        if isinstance(features.get(name), dict) and "names" in features[name]:
            names = dict(enumerate(features[name]["names"]))
            values = [value if isinstance(value, list) else names.get(value) for value in values]
        if not name.startswith("__index_level_"):
            columns.append((name, [cell(value) for value in values]))
    return _table(path.name, path.parent, columns, list(range(1, layout.num_rows + 1)))


def _from_frame(frame: Any) -> Table:
    name = "The DataFrame"
    _check_shape(name, *frame.shape)
    if any(frame.index.names) or frame.index.dtype.kind not in "iu":
        frame = frame.reset_index(drop=set(frame.index.names) <= set(frame.columns), allow_duplicates=True)
    columns = [
        (
            str(title),
            ["" if blank else cell(value) for value, blank in zip(column, column.isna(), strict=True)],
        )
        for title, column in frame.items()
    ]
    return _table(name, None, columns, list(range(len(frame))))


def _table(
    name: str,
    folder: Path | None,
    columns: Iterable[tuple[str, list[Any]]],
    rows: list[int],
    separator: str = "",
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
