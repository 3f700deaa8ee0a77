"""The one class of each row of a table, from a label column or from one-hot columns."""

import ast
import re
from collections.abc import Collection
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from antehoc.data.samples import Sample
from antehoc.data.tables.columns import CELLS_SAMPLED, Roles
from antehoc.data.tables.table import Table
from antehoc.errors import AntehocError

SLIPS = 0.05  # up to this share of images with two labels are mistakes, which the check for copies reports


def one_hot_columns(table: Table, roles: Roles) -> list[str]:
    """The columns of 0 and 1, if there are two or more. A stray cell is reported when they are read."""
    titles = []
    for title, cells in table.columns.items():
        filled = (text for text in cells if isinstance(text, str) and text)
        flags = [_flag(text) for text in islice(filled, CELLS_SAMPLED)]
        if title not in roles and 4 * flags.count(None) < len(flags):
            titles.append(title)
    return titles if len(titles) > 1 else []


def _flag(text: str) -> bool | None:
    try:
        return {0.0: False, 1.0: True}.get(float(text.replace(",", ".")))
    except ValueError:
        return {"": False, "false": False, "true": True}.get(text.lower())


def _set_columns(table: Table, titles: list[str], row: int) -> list[str]:
    flags = {title: _flag(str(table.columns[title][row])) for title in titles}
    for title, flag in flags.items():
        if flag is None:
            raise AntehocError(
                f"{table.at(row)}: {table.columns[title][row]!r} in the column {title!r} is not 0 or 1. "
                "Correct or remove it, or choose a column of classes with --label-column."
            )
    return [title for title in titles if flags[title]]


def read_labels(table: Table, roles: Roles) -> list[Any]:
    """Each row's label, or "" if it has none."""
    if roles.label:
        cells = [_as_text(value) for value in table.columns[roles.label]]
        if not all(isinstance(value, str) for value in cells):
            return cells
        joined = _joined(set(cells) - {""})
        meanings = {text: joined.get(text) or _listed(text) for text in set(cells)}
        rows = [meanings[text] for text in cells]
    else:
        titles = one_hot_columns(table, roles)
        rows = [_set_columns(table, titles, row) for row in range(len(table.rows))]
    for index, labels in enumerate(rows):
        if len(labels) > 1:
            raise _several(table.at(index), labels)
    return [labels[0] if labels else "" for labels in rows]


def check_rows(table: Table, samples: dict[int, Sample]) -> None:
    """Refuse a table with a row for each of an image's labels."""
    first: dict[Path, str] = {}
    clashes = []
    for row, sample in samples.items():
        path = sample.picture.source
        if isinstance(path, Path) and first.setdefault(path, sample.label) != sample.label:
            clashes.append((table.at(row), [first[path], sample.label]))
    if len(clashes) > max(1, SLIPS * len(first)):
        raise _several(*clashes[0])


def _as_text(value: Any) -> Any:
    """A list of labels as text, however the table's format held it."""
    if getattr(value, "ndim", None) == 1:
        return str(value.tolist())
    return str(value) if isinstance(value, dict) else value


def _several(where: str, labels: list[str]) -> AntehocError:
    return AntehocError(
        f"{where} gives an image the labels {labels[0]!r} and {labels[1]!r}, and several labels an image are "
        "not supported. Keep one, name the column of classes with --label-column, or write a+b for one class."
    )


def _listed(text: str) -> list[str]:
    """The labels in a list, also one wrapped as `{"choices": [...]}`; other text is one label."""
    if match := re.fullmatch(r"""(\[.*\])|{["']\w+["']: ?(\[.*\])}""", text):
        with suppress(ValueError, SyntaxError, TypeError):
            return [str(label) for label in ast.literal_eval(match[1] or match[2])]
    return [text]


def _joined(labels: Collection[str]) -> dict[str, list[str]]:
    """The labels that are several in one cell. Their parts give them away, by occurring in other labels."""
    for separator in "|;, ":
        parts = {label: _parts(label, separator) for label in labels}
        compounds = {label: words for label, words in parts.items() if len(words) > 1}
        compounds = {label: words for label, words in compounds.items() if label[0] not in "[{"}
        enough = any if separator in "|;" else all  # of its parts are labels; ordinary names lack | and ;
        of_labels = {label: words for label, words in compounds.items() if enough(w in labels for w in words)}
        # One "orange red" beside "orange" and "red" is an ordinary name.
        if len(of_labels) > (separator == " "):
            return of_labels
        # Names in two fixed parts, such as colour and fruit, also share words, but are of one length.
        varied = len({len(words) for words in parts.values()}) > 1
        vocabulary = {word for words in parts.values() for word in words}
        if varied and len(compounds) > (1 if separator == "|" else 2) * len(vocabulary):
            return compounds
        if separator == "|" and len(compounds) > 1 and _reordered(compounds.values()):
            return compounds
    return {}


def _parts(label: str, separator: str) -> list[str]:
    return [part.strip() for part in label.split(separator) if part.strip()]


def _reordered(lists: Collection[list[str]]) -> bool:
    """Whether a word comes first in one list and later in another, which the levels of a taxonomy do not."""
    return bool({words[0] for words in lists} & {word for words in lists for word in words[1:]})
