"""A table that lists images and their labels."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from antehoc.config import DataOptions
from antehoc.data.dataset import Dataset, Picture
from antehoc.data.images.inputs import as_picture
from antehoc.data.listing import absolute, holds_images, is_image_name, walk
from antehoc.data.notes import Note
from antehoc.data.samples import OtherColumns, Sample, assemble, split_above, split_named
from antehoc.data.tables.attributes import annotate
from antehoc.data.tables.columns import (
    CELLS_SAMPLED,
    LABEL_NAMES,
    Roles,
    find_column,
    find_roles,
    require_columns,
)
from antehoc.data.tables.labels import joined_rows, one_hot_columns, read_labels
from antehoc.data.tables.matching import NameIndex, forward_slashes, is_rooted
from antehoc.data.tables.table import Table, plain
from antehoc.errors import AntehocError

# Taken for the label only where nothing else is: in a table of attributes they may be attributes.
RARER_LABEL_NAMES = ("choice", "class_id", "label_id", "category_id", "category_name", "breed", "dx", "tags")


class ImageList:
    """A table read as a list of images. `root` is searched for them if the table's own folder has none."""

    def __init__(self, table: Table, options: DataOptions, root: Path | None = None) -> None:
        self.table, self.options = table, options
        self.folder = table.folder or Path.cwd()
        self.searched = root if root and not holds_images(self.folder) else table.folder

    @cached_property
    def roles(self) -> Roles:
        roles = find_roles(self.table, self.options)
        rarer = (find_column(self.table, name) for name in RARER_LABEL_NAMES)
        roles = roles._replace(label=roles.label or next(filter(None, rarer), None))
        if roles.image or not (roles.label or one_hot_columns(self.table, roles)):
            return roles
        keys = (title for title in self.table.columns if title not in roles and self._names_images(title))
        return roles._replace(image=next(keys, None))

    def gives_classes(self) -> bool:
        """Pairs of image and mask are no labels, and neither are a model's answers."""
        columns, label = self.table.columns, self.roles.label
        if label and is_image_name(str(columns[label][0])):
            return False
        return self._has_labels() and not {"probability", "unfamiliar"} <= columns.keys()

    def says_label(self) -> bool:
        """Whether the label column has a name, such as `class`, that no attribute would have."""
        return plain(self.roles.label or "") in map(plain, LABEL_NAMES)

    def read(self) -> tuple[dict[int, Sample], list[Note]]:
        """The sample of each labelled row, by the row's index."""
        table, roles = self.table, self.roles
        require_columns(table, self.options)
        if not self._has_labels():
            role = "image" if roles.label else "label"
            raise AntehocError(
                f"{table.name} has no {role} column; its columns are {', '.join(list(table.columns)[:12])}. "
                f"Name one {role!r} in the header, or choose it with --{role}-column."
            )
        blank = [""] * len(table.rows)
        images, _, splits, groups = (table.columns[title] if title else blank for title in roles)
        labels = read_labels(table, roles, self.options.several_labels)
        samples, notes, problems, others = {}, [], [], self._other_columns()
        rows = zip(images, labels, splits, groups, strict=True)
        for index, (image, label, split, group) in enumerate(rows):
            where = table.at(index)
            if not all(isinstance(value, str) for value in (split, group)) or not isinstance(
                label, str | tuple
            ):
                raise AntehocError(f"{where}: the label, split and group must each be one word or number.")
            if label == "":
                notes.append(Note("skipped", where, f"{where} has no label."))
            elif split and not split_named(split):
                way_out = "Write train, val or test, or leave it blank."
                problems.append(f"{where}: {split!r} is not a split. {way_out}")
            else:
                try:
                    picture = self._picture(image, where)
                    samples[index] = Sample(picture, label, split_named(split), group, (others, index))
                except AntehocError as error:
                    problems.append(f"{where}: {error}")
        if problems:
            more = f" {len(problems) - 1:,} later rows have problems too." if len(problems) > 1 else ""
            raise AntehocError(problems[0] + more)
        samples = joined_rows(table, samples, self.options.several_labels)
        return samples if roles.split else _split_by_folder(samples), notes

    def dataset(self, with_attributes: bool) -> Dataset:
        """The labelled images; `with_attributes` makes the other columns their attributes."""
        samples, notes = self.read()
        dataset = assemble(list(samples.values()), self.table.name, notes)
        if not with_attributes:
            return dataset
        used = [] if self.roles.label else one_hot_columns(self.table, self.roles)
        columns = {title: cells for title, cells in self.table.columns.items() if title not in used}
        options = replace(self.options, image_column=self.roles.image, label_column=self.roles.label)
        links = [(row, image) for image, row in enumerate(samples)]
        return annotate(dataset, replace(self.table, columns=columns), options, links)

    def _other_columns(self) -> OtherColumns:
        roles = self.roles
        taken = {
            roles.image,
            roles.split,
            *([roles.label] if roles.label else one_hot_columns(self.table, roles)),
        }
        cells = {
            title: column
            for title, column in self.table.columns.items()
            if title not in taken and all(isinstance(text, str) for text in column)
        }
        return OtherColumns(cells, roles.group or "")

    def _has_labels(self) -> bool:
        """Whether it has both images and something to read as their labels."""
        return bool(self.roles.image and (self.roles.label or one_hot_columns(self.table, self.roles)))

    def _names_images(self, title: str) -> bool:
        """Whether a column such as `id` holds the names of files without their suffix."""
        cells = self.table.columns[title][:CELLS_SAMPLED]
        if not all(isinstance(text, str) for text in cells) or 2 * len(set(cells)) <= len(cells):
            return False
        counts_rows = plain(title) == "index" or title.startswith("Unnamed")
        return not counts_rows and 2 * sum(bool(self._search(text)) for text in cells) > len(cells)

    @cached_property
    def _nearby(self) -> tuple[NameIndex, list[tuple[str, Path]]]:
        files: list[tuple[str, Path]] = []
        with suppress(AntehocError):  # the missing image is the news, not a folder that cannot be listed
            files.extend(walk(self.searched) if self.searched else ())
        return NameIndex(name for name, _ in files), files

    def _search(self, image: str) -> list[tuple[str, Path]]:
        index, files = self._nearby
        elsewhere = is_rooted(image) or forward_slashes(image).startswith(f"{self.folder.name}/")
        found = [files[row] for row in index.find(image, elsewhere)]
        if len(found) > 1 and (split := split_named(self.table.name)):  # train.csv means train/1.jpg
            return [file for file in found if split_above(file[0]) == split] or found
        return found

    def _picture(self, image: Any, where: str) -> Picture:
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
        found = self._search(image)
        if len(found) == 1:
            return Picture(*found[0])
        if found:
            raise AntehocError(f"{image} may be {found[0][0]} or {found[1][0]}. Add its folder.")
        base = "the table" if self.table.folder else "the working folder"
        raise AntehocError(f"{image} does not exist. Paths are read relative to {base}.")


def _split_by_folder(samples: dict[int, Sample]) -> dict[int, Sample]:
    """Images that all lie in split folders keep those splits."""
    names = (sample.picture.name for sample in samples.values())
    splits = ["" if is_rooted(name) else split_above(name) for name in names]
    if "" in splits or "train" not in splits or len(set(splits)) < 2:
        return samples
    return {row: samples[row]._replace(split=split) for row, split in zip(samples, splits, strict=True)}
