"""CSV files that a spreadsheet opens with their text as text."""

import csv
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from antehoc.storage.outputs import Kind, new_output

FORMULA_STARTS = ("=", "+", "-", "@")


@contextmanager
def csv_rows(
    path: Path, kind: Kind, columns: Sequence[str]
) -> Iterator[Callable[[Mapping[str, Any]], object]]:
    """Yield a function that writes one row. The file appears once it is whole."""
    # Excel reads UTF-8 only behind a byte-order mark.
    with (
        new_output(path, kind) as scratch,
        scratch.open("w", encoding="utf-8-sig", errors="replace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(map(_inert, columns))
        yield lambda row: writer.writerow([_inert(row.get(column)) for column in columns])


def _inert(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(FORMULA_STARTS) else cell
