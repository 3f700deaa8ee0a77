"""Tables as people type them, in text files and workbooks: the header may be lower down, or missing."""

import csv
import io
import re
import sys
import zipfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Any

from antehoc.data.limits import MAX_TABLE_BYTES
from antehoc.data.listing import IMAGE_SUFFIXES, is_image_name
from antehoc.data.tables.table import Table, cell, check_shape, from_columns, plain
from antehoc.data.tables.text import check_size, read_text
from antehoc.errors import AntehocError

SEPARATORS = ["\t", ";", "|", ","]  # the comma last, because it also occurs within names
ROWS_ABOVE_HEADER = 100
HEADER_SEARCHED = 1 << 20  # characters
IMAGE_END = re.compile(f'(?:{"|".join(map(re.escape, IMAGE_SUFFIXES))})(?![^\\s,;|"])', re.IGNORECASE)

Row = tuple[int, Sequence[Any]]  # its number as a spreadsheet shows it, and its cells


class OneColumnError(AntehocError):
    """A text file is no table, though it may be a sound list of names."""


def read_delimited(path: Path, known: Collection[str]) -> Table:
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
    unquoted = re.sub("[\"']", "", top[start])
    try:
        separator = sniffer.sniff(unquoted, "".join(SEPARATORS)).delimiter
    except csv.Error as error:
        raise OneColumnError(
            f"{path.name} has no header with two or more columns. Name the columns in the first row, "
            "and separate them with commas, semicolons or tabs."
        ) from error
    check_shape(path.name, text.count("\n") - start - 1, top[start].count(separator) + 1)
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


def read_workbook(path: Path, known: Collection[str]) -> Table:
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        check_size(path, sum(member.file_size for member in archive.infolist()), MAX_TABLE_BYTES)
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


def _header_rank(cells: Iterable[Any], known: Collection[str]) -> tuple[int, int]:
    """A header names known columns; failing that, it is the first of the widest rows."""
    names = [plain(str(value)) for value in cells if cell(value) != ""]
    recognised = sum(name in known for name in names) if len(names) > 1 else 0
    return (min(recognised, 2), 0) if recognised else (0, len(names))


def _from_rows(path: Path, rows: Iterator[Row], separator: str = "") -> Table:
    """The first row is the header, unless it names an image."""
    number, raw = next(rows)
    header = [cell(value) for value in raw]
    if any(map(is_image_name, header)):
        rows = chain([(number, raw)], rows)
        filled = [position for position, text in enumerate(header) if text and not is_image_name(text)]
        header = [f"column {position}" if text else "" for position, text in enumerate(header, 1)]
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
            check_shape(path.name, number, width)
    columns = ([cells[index] for cells in body] for index in range(width))
    return from_columns(path.name, path.parent, zip(header, columns, strict=True), numbers, separator)
