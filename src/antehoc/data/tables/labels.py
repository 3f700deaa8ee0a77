"""The labels of each row of a table, from a label column or from columns of 0 and 1."""

import ast
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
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


def read_labels(table: Table, roles: Roles, several: bool | None) -> list[Any]:
    """Each row's label, or "" if it has none; or if images may have `several`, a tuple of them."""
    if roles.label:
        cells = [_as_text(value) for value in table.columns[roles.label]]
        if not all(isinstance(value, str) for value in cells):
            return cells
        joined = _joined(set(cells) - {""}) | (_barred(cells) if several else {})
        meanings = {text: joined.get(text) or _listed(text) for text in set(cells)}
        rows = [meanings[text] for text in cells]
    else:
        titles = one_hot_columns(table, roles)
        rows = [_set_columns(table, titles, row) for row in range(len(table.rows))]
    first = next((index for index, labels in enumerate(rows) if len(labels) > 1), None)
    if first is not None and several is False:
        raise _several(table.at(first), rows[first])
    if several or first is not None:
        return [tuple(filter(None, labels)) for labels in rows]
    return [labels[0] if labels else "" for labels in rows]


def joined_rows(table: Table, samples: dict[int, Sample], several: bool | None) -> dict[int, Sample]:
    """In a table with a row for each of an image's labels, its first row gets them all."""
    first: dict[object, int] = {}
    labels: dict[int, list[str]] = defaultdict(list)
    for row, sample in samples.items():
        path = sample.picture.source
        owner = first.setdefault((path, sample.split) if isinstance(path, Path) else row, row)
        labels[owner] += [sample.label] if isinstance(sample.label, str) else sample.label
    found = {row: tuple(dict.fromkeys(names)) for row, names in labels.items()}
    clashes = [row for row, names in found.items() if len(names) > 1]
    if all(isinstance(each.label, str) for each in samples.values()) and len(clashes) <= max(
        1, SLIPS * len(first)
    ):
        return samples
    if several is False:
        raise _several(table.at(clashes[0]), found[clashes[0]])
    return {row: samples[row]._replace(label=names) for row, names in found.items()}


def _as_text(value: Any) -> Any:
    """A list of labels as text, however the table's format held it."""
    if getattr(value, "ndim", None) == 1:
        return str(value.tolist())
    return str(value) if isinstance(value, dict) else value


def _several(where: str, labels: Sequence[str]) -> AntehocError:
    return AntehocError(
        f"{where} gives an image the labels {labels[0]!r} and {labels[1]!r}, but this model has one label an "
        "image. Keep one, or write a+b for one class."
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
            return of_labels if separator == " " else compounds
        # Names in two fixed parts, such as colour and fruit, also share words, but are of one length.
        varied = len({len(words) for words in parts.values()}) > 1
        vocabulary = {word for words in parts.values() for word in words}
        if varied and len(compounds) > (1 if separator == "|" else 2) * len(vocabulary):
            return compounds
        if separator == "|" and len(compounds) > 1 and _reordered(compounds.values()):
            return compounds
    return {}


def _barred(labels: Iterable[str]) -> dict[str, list[str]]:
    """Where several labels are expected, a bar or semicolon needs no proof."""
    return {
        label: _parts(label.replace(";", "|"), "|")
        for label in set(labels)
        if re.fullmatch(r"[^\[{].*[|;].*", label)
    }


def _parts(label: str, separator: str) -> list[str]:
    return [part.strip() for part in label.split(separator) if part.strip()]


def _reordered(lists: Collection[list[str]]) -> bool:
    """Whether a word comes first in one list and later in another, which the levels of a taxonomy do not."""
    return bool({words[0] for words in lists} & {word for words in lists for word in words[1:]})
