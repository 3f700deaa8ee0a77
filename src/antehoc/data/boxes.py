"""A table of boxes that someone has drawn on images."""

import os
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from antehoc.config import DataOptions
from antehoc.data.dataset import Dataset, Picture
from antehoc.data.images.decoding import Size, decode
from antehoc.data.images.fingerprints import with_key
from antehoc.data.listing import absolute
from antehoc.data.tables.columns import find_column, find_roles
from antehoc.data.tables.formats import read_table
from antehoc.data.tables.matching import forward_slashes, link_images
from antehoc.data.tables.table import Table, is_frame
from antehoc.data.tables.values import read_numbers
from antehoc.errors import AntehocError

MOST_IMAGES = 200
OVERHANG = 0.05  # of an image's side: boxes are drawn by hand
NAMES = {
    "x": ("x", "left", "x_min", "x1"),
    "y": ("y", "top", "y_min", "y1"),
    "width": ("width", "w"),
    "height": ("height", "h"),
    "right": ("x_max", "x2", "right"),
    "bottom": ("y_max", "y2", "bottom"),
}

Box = tuple[float, float, float, float]  # top, left, bottom and right, as fractions of the upright image


class Marked(NamedTuple):
    """A checked image with its boxes."""

    picture: Picture
    boxes: tuple[Box, ...]


def read_boxes(source: Any, dataset: Dataset) -> tuple[Marked, ...]:
    """`source` is a table of `image, x, y, width, height`. Its images lie beside it, or in the data set."""
    if isinstance(source, tuple):  # read already
        return source
    table = _table(source)
    names, corners = _columns(table)
    if len(set(names)) > MOST_IMAGES:
        raise AntehocError(f"{table.name} marks over {MOST_IMAGES} images. About ten are enough.")
    if max(map(max, corners)) <= 2:
        raise AntehocError(f"{table.name} seems to give fractions of the image. Give the boxes in pixels.")
    linked = dict(link_images(dataset, names, table.at, table.folder))
    pictures: dict[str, Picture] = {}
    sizes: dict[str, Size] = {}
    boxes = defaultdict(list)
    for row, name in enumerate(names):
        try:
            picture = _picture(name, table, dataset, linked.get(row))
            if picture.key not in pictures:
                pictures[picture.key], sizes[picture.key] = picture, decode(picture, 1)[1]
            boxes[picture.key].append(_box(corners[row], sizes[picture.key]))
        except AntehocError as error:
            raise AntehocError(f"{table.at(row)}: {error}") from error
    return tuple(Marked(pictures[key], tuple(sorted(set(boxes[key])))) for key in sorted(pictures))


def _table(source: Any) -> Table:
    if is_frame(source):
        return read_table(source, DataOptions())
    if not isinstance(source, str | os.PathLike) or not os.path.isfile(absolute(source)):  # noqa: PTH113
        raise AntehocError(f"{source} is not a file. Give a table of boxes: image, x, y, width, height.")
    return read_table(absolute(source), DataOptions())


def _columns(table: Table) -> tuple[list[str], list[tuple[float, ...]]]:
    """Each row's image, and its left, top, right and bottom in pixels."""
    titles = {
        role: next(filter(None, (find_column(table, name) for name in names)), "")
        for role, names in NAMES.items()
    }
    image = find_roles(table, DataOptions()).image
    # Beside a second corner, width and height are commonly the image's own.
    has_corner = titles["right"] and titles["bottom"]
    wanted = ("x", "y", "right", "bottom") if has_corner else ("x", "y", "width", "height")
    missing = [role for role in wanted if not titles[role]]
    if image is None or missing:
        raise AntehocError(
            f"{table.name} has no column {missing[0] if image else 'image'!r}. "
            "A table of boxes needs the header: image, x, y, width, height."
        )
    rows = zip(*(read_numbers(table, titles[role]) for role in wanted), strict=True)
    corners = [(x, y, a, b) if has_corner else (x, y, x + a, y + b) for x, y, a, b in rows]
    return [str(name) for name in table.columns[image]], list(corners)


def _picture(name: str, table: Table, dataset: Dataset, row: int | None) -> Picture:
    if not name:
        raise AntehocError("the image cell is empty. Fill it in, or remove the row.")
    path = absolute((table.folder or Path.cwd()) / forward_slashes(name))
    picture = Picture(name, path) if row is None or os.path.isfile(path) else dataset.pictures[row]  # noqa: PTH113
    picture = replace(picture, scale=dataset.scale)
    return with_key(picture)


def _box(corners: tuple[float, ...], size: Size) -> Box:
    left, top, right, bottom = (pixels / length for pixels, length in zip(corners, 2 * size, strict=True))
    if right <= left or bottom <= top:
        raise AntehocError("the box has no area. Give its width and height in pixels.")
    if min(left, top) < -OVERHANG or max(right, bottom) > 1 + OVERHANG or max(left, top) >= 1:
        raise AntehocError(
            f"the box does not lie within its image of {size[0]} x {size[1]} pixels. "
            "Give its top left corner, width and height in the upright image."
        )
    return top, left, bottom, right
