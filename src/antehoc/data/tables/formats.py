"""A table from any file or DataFrame. The formats that name their own columns are read here."""

import io
import json
import re
from pathlib import Path
from typing import Any

from antehoc.config import DataOptions
from antehoc.data.limits import MAX_PARQUET_BYTES
from antehoc.data.listing import ARCHIVE_SUFFIXES
from antehoc.data.tables.columns import USUAL_NAMES
from antehoc.data.tables.sheets import read_delimited, read_workbook
from antehoc.data.tables.table import Table, cell, check_shape, from_columns, is_frame, plain
from antehoc.data.tables.text import check_size, parsing, read_text
from antehoc.errors import AntehocError

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".parquet", ".jsonl", ".ndjson")
PARQUET_BATCH = 64  # rows; Arrow cannot hold over 2 GiB of one nested column at once


def read_table(source: Any, options: DataOptions) -> Table:
    if is_frame(source):
        return _from_frame(source)
    expected = (options.image_column, options.label_column, *USUAL_NAMES["image"], *USUAL_NAMES["label"])
    known = {plain(name) for name in expected if name}  # these tell the header from titles above it
    suffix = source.suffix.lower()
    with parsing(source):
        if suffix == ".parquet":
            return _from_parquet(source)
        if suffix in (".xlsx", ".xlsm"):
            return read_workbook(source, known)
        if suffix in (".jsonl", ".ndjson", ".json"):
            return _from_json(source)
        if suffix in (".csv", ".tsv", ".tab", ".txt", ""):
            return read_delimited(source, known)
    if suffix in ARCHIVE_SUFFIXES:
        raise AntehocError(f"{source} is an archive. Unpack it, and give the folder or table that was in it.")
    raise AntehocError(
        f"{source} is not a folder or a table. Give a folder, or a CSV, TSV, xlsx, JSONL or Parquet file."
    )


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
    check_shape(path.name, len(records), len(titles))
    columns = ((title, [cell(record.get(title)) for record in records.values()]) for title in titles)
    return from_columns(path.name, path.parent, columns, list(records))


def _from_parquet(path: Path) -> Table:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        layout = file.metadata
        check_shape(path.name, layout.num_rows, layout.num_columns)
        size = sum(layout.row_group(index).total_byte_size for index in range(layout.num_row_groups))
        check_size(path, size, MAX_PARQUET_BYTES)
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
    return from_columns(path.name, path.parent, columns, list(range(1, layout.num_rows + 1)))


def _from_frame(frame: Any) -> Table:
    name = "The DataFrame"
    check_shape(name, *frame.shape)
    if any(frame.index.names) or frame.index.dtype.kind not in "iu":
        frame = frame.reset_index(drop=set(frame.index.names) <= set(frame.columns), allow_duplicates=True)
    columns = []
    for title, column in frame.items():
        cells = ["" if blank else cell(value) for value, blank in zip(column, column.isna(), strict=True)]
        columns.append((str(title), cells))
    return from_columns(name, None, columns, list(range(len(frame))))
