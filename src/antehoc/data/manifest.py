"""A table that lists images and their labels."""

import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from antehoc.config import DataOptions
from antehoc.data.columns import find_roles
from antehoc.data.dataset import Picture
from antehoc.data.inputs import as_picture
from antehoc.data.listing import absolute, walk
from antehoc.data.matching import NameIndex, forward_slashes, is_rooted
from antehoc.data.samples import Sample, split_named
from antehoc.data.table import Table
from antehoc.errors import AntehocError
from antehoc.results import Note


def read_manifest(table: Table, options: DataOptions) -> tuple[dict[int, Sample], list[Note]]:
    """The sample of each labelled row, by the row's index."""
    roles = find_roles(table, options, strict=True)
    for role in ("image", "label"):
        if getattr(roles, role) is None:
            raise AntehocError(
                f"{table.name} has no {role} column; its columns are {', '.join(list(table.columns)[:12])}. "
                f"Name one {role!r} in the header, or choose it with --{role}-column."
            )
    blank = [""] * len(table.rows)
    images, labels, splits, groups = (table.columns[title] if title else blank for title in roles)
    finder = _Finder(table)
    samples, notes, problems = {}, [], []
    for index, (image, label, split, group) in enumerate(zip(images, labels, splits, groups, strict=True)):
        where = table.at(index)
        if not all(isinstance(value, str) for value in (label, split, group)):
            raise AntehocError(f"{where}: the label, split and group must each be one word or number.")
        if not label:
            notes.append(Note("skipped", where, f"{where} has no label."))
        elif split and not split_named(split):
            problems.append(
                f"{where}: {split!r} is not a split. Write train, val or test, or leave it blank."
            )
        else:
            try:
                samples[index] = Sample(finder.picture(image, where), label, split_named(split), group)
            except AntehocError as error:
                problems.append(f"{where}: {error}")
    if problems:
        more = f" {len(problems) - 1:,} later rows have problems too." if len(problems) > 1 else ""
        raise AntehocError(problems[0] + more)
    return samples, notes


class _Finder:
    """Turns image cells into pictures, searching below the table for paths that do not exist as typed."""

    def __init__(self, table: Table) -> None:
        self.searchable = table.folder is not None
        self.folder = table.folder or Path.cwd()

    @cached_property
    def nearby(self) -> tuple[NameIndex, list[tuple[str, Path]]]:
        files: list[tuple[str, Path]] = []
        with suppress(AntehocError):  # the missing image is the news, not a folder that cannot be listed
            files.extend(walk(self.folder) if self.searchable else ())
        return NameIndex(name for name, _ in files), files

    def picture(self, image: Any, where: str) -> Picture:
        if isinstance(image, dict):  # as Hugging Face stores images
            if image.get("bytes"):
                return Picture(image.get("path") or where, image["bytes"])
            image = image.get("path") or ""
        if not isinstance(image, str):
            return as_picture(image, where)
        if not image:
            raise AntehocError("the image cell is empty. Fill it in, or remove the row.")
        name = forward_slashes(image)
        path = absolute(os.path.join(self.folder, os.path.expanduser(name)))  # noqa: PTH111, PTH118
        if os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on overlong names)
            return Picture(name.removeprefix(f"{self.folder.as_posix()}/"), path)
        index, files = self.nearby
        found = index.find(image, from_elsewhere=is_rooted(image) or name.startswith(f"{self.folder.name}/"))
        if len(found) == 1:
            return Picture(*files[found[0]])
        if found:
            raise AntehocError(
                f"{image} may be {files[found[0]][0]} or {files[found[1]][0]}. Add its folder."
            )
        base = "the table" if self.searchable else "the working folder"
        raise AntehocError(f"{image} does not exist. Paths are read relative to {base}.")
