"""Concept annotations: read from a table, joined to the images by name, and lined up with a run's."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from antehoc.config import DataOptions
from antehoc.data.dataset import Attributes, Dataset
from antehoc.data.groups import group_numbers
from antehoc.data.notes import Note
from antehoc.data.tables.columns import (
    LABEL_NAMES,
    USUAL_NAMES,
    Roles,
    find_roles,
    refuse_columns,
    require_column,
)
from antehoc.data.tables.matching import Links, link_classes, link_images
from antehoc.data.tables.table import Table, plain
from antehoc.data.tables.values import is_bookkeeping, read_column
from antehoc.errors import AntehocError


def annotate(dataset: Dataset, table: Table, options: DataOptions, links: Links | None = None) -> Dataset:
    """Attach a table's attributes. `links` is given where the data set was read from this very table."""
    roles = find_roles(table, options)
    notes: list[Note] = []
    per_image = True
    if links is None:
        links, roles, per_image = _link(dataset, table, roles, notes)
    ungrouped = len(np.unique(dataset.groups)) == len(dataset)
    if ungrouped and not per_image:
        cause = f"the rows of {table.name} are classes. Give a table with a row for each image."
        refuse_columns(options, ["group_column"], cause)
    rows = sorted({row for row, _ in links})
    attributes = _read(table, rows, roles, options, per_image, notes)
    position = {row: index for index, row in enumerate(rows)}
    compact = [(position[row], image) for row, image in links]
    dataset = attach(dataset, attributes, compact, lambda index: table.at(rows[index]))
    if ungrouped and per_image and roles.group:
        names = {image: str(table.columns[roles.group][row]) for row, image in links}
        dataset = replace(dataset, groups=group_numbers([names.get(i, "") for i in range(len(dataset))]))
    return dataset.noted(*notes)


def attach(dataset: Dataset, attributes: Attributes, links: Links, where: Callable[[int], str]) -> Dataset:
    """Give each image the annotations of the rows linked to it; the other images' are unknown."""
    values = np.full((len(dataset), len(attributes.ids)), np.nan, dtype=np.float32)
    first: dict[int, int] = {}
    repeats = [(row, image) for row, image in links if first.setdefault(image, row) != row]
    values[list(first)] = attributes.values[list(first.values())]
    for row, image in repeats:
        if (np.abs(values[image] - attributes.values[row]) > 0).any():
            raise AntehocError(
                f"{where(row)} contradicts an earlier row about {dataset.pictures[image].name}. Keep one."
            )
        values[image] = np.fmax(values[image], attributes.values[row])
    return replace(dataset, attributes=replace(attributes, values=values))


def align(attributes: Attributes, run: Attributes) -> Attributes:
    """The annotations in a run's order and on its scales. An attribute that they lack is unknown."""
    exact = {name: index for index, name in enumerate(attributes.ids)}
    loose = {_loosely(name): index for index, name in enumerate(attributes.ids)}
    categorical = {plain(name.partition("=")[0]): index for name, index in exact.items() if "=" in name}
    values = np.full((len(attributes.values), len(run.ids)), np.nan, dtype=np.float32)
    for target, name in enumerate(run.ids):
        source = exact.get(name, loose.get(_loosely(name)))
        if source is not None:
            own_range = attributes.ranges.get(attributes.ids[source], (0, 1))
            run_range = run.ranges.get(name, (0, 1))
            values[:, target] = _rescaled(attributes.values[:, source], own_range, run_range)
        elif "=" in name and (sibling := categorical.get(plain(name.partition("=")[0]))) is not None:
            values[:, target] = attributes.values[:, sibling] * 0  # absent wherever the column is known
    return replace(run, values=values)


def _loosely(name: str) -> tuple[str, str]:
    column, _, value = name.partition("=")
    return plain(column) or column, value.casefold()


def _rescaled(
    values: NDArray[np.float32], old: Sequence[float], new: Sequence[float]
) -> NDArray[np.floating]:
    if tuple(old) == tuple(new):
        return values
    original = old[0] + values.astype(np.float64) * (old[1] - old[0])
    return np.clip((original - new[0]) / ((new[1] - new[0]) or 1), 0, 1)


def _link(dataset: Dataset, table: Table, roles: Roles, notes: list[Note]) -> tuple[Links, Roles, bool]:
    """The links, the roles with the key column among them, and whether rows are images or classes."""
    first = next(iter(table.columns))
    key = roles.image or roles.label or first
    names = [value if isinstance(value, str) else "" for value in table.columns[key]]
    links = [] if roles.image else link_classes(dataset, names)
    per_image = not links
    if per_image:
        labels = table.columns[roles.label] if roles.label else None
        links = link_images(dataset, names, table.at, table.folder, labels)
    if not dataset.files() and len(names) == len(dataset) and (not links or len(links) > len(dataset)):
        return [(row, row) for row in range(len(dataset))], roles, True  # arrays have no names to join by
    if not links and roles.label and not roles.image and key != first:
        return _link(dataset, table, roles._replace(label=None), notes)  # `category` was an attribute
    if not links:
        raise AntehocError(
            f"{table.name}: nothing in the column {key!r}, such as {names[0]!r}, names an image or class of "
            f"the data, such as {dataset.pictures[0].name!r} or {dataset.classes[0]!r}. "
            "Give the table an image or label column with those names."
        )
    if unused := sorted(set(range(len(names))) - {row for row, _ in links}):
        message = (
            f"{table.at(unused[0])}: {names[unused[0]]!r} is not in the data. "
            f"Rows like it are not used: {len(unused):,} of {len(names):,}."
        )
        notes.append(Note("warning", table.name, message))
    if lacking := len(dataset) - len({image for _, image in links}):
        message = f"{table.name} has no row for {lacking:,} of the images, so their attributes are unknown."
        notes.append(Note("warning", table.name, message))
    roles = roles._replace(image=key) if per_image else roles._replace(label=key)
    return links, roles, per_image


def _read(
    table: Table, rows: list[int], roles: Roles, options: DataOptions, per_image: bool, notes: list[Note]
) -> Attributes:
    asked = [name.strip() for name in (options.attribute_columns or "").split(",") if name.strip()]
    titles = {require_column(table, name, "attribute_columns") for name in asked}
    titles = titles or table.columns.keys() - set(roles)
    role_names = {plain(name) for name in (*USUAL_NAMES["image"], *LABEL_NAMES)}
    columns, left_out = [], []
    # Sorted, so that the order of the table's columns does not change the model.
    for title in sorted(titles, key=lambda name: (name.casefold(), name)):
        cells = [table.columns[title][row] for row in rows]
        usable = all(isinstance(value, str) for value in cells)
        if usable and not asked:
            usable = plain(title) not in role_names and not is_bookkeeping(title, cells, per_image)
        if not usable:
            left_out.append(title)
            message = f"The column {title!r} looks like ids or notes and is not an attribute."
            notes.append(Note("warning", title, f"{message} To use it, name it in --attribute-columns."))
        elif (column := read_column(table, title, rows)) is None:
            notes.append(Note("warning", title, f"The column {title!r} is blank and is not an attribute."))
        else:
            columns.append(column)
            if column.doubt:
                notes.append(Note("warning", title, column.doubt))
    if not columns:
        besides = f" ({', '.join(left_out[:12])}: taken for ids or notes)" if left_out else ""
        raise AntehocError(
            f"{table.name} has no attribute columns{besides}. Add a column for each attribute, "
            "or name them in --attribute-columns."
        )
    return Attributes(
        ids=tuple(name for column in columns for name in column.ids),
        concept_groups=tuple(group for group, column in enumerate(columns) for _ in column.ids),
        values=np.hstack([column.values for column in columns]),
        ranges={column.ids[0]: column.range for column in columns if column.range},
    )
