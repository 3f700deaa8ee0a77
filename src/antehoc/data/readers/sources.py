"""From whatever DATA is to a data set: this recognises the layout and hands it to its reader."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from antehoc.config import DataOptions
from antehoc.data.dataset import Dataset
from antehoc.data.listing import absolute, subfolders
from antehoc.data.readers import cifar, cub_awa, imagenet, memory
from antehoc.data.readers.augmented_copies import group_copies
from antehoc.data.readers.discovery import read_folder
from antehoc.data.readers.folder_tables import is_among, tables_in
from antehoc.data.readers.image_list import ImageList
from antehoc.data.tables.attributes import annotate
from antehoc.data.tables.columns import COLUMN_OPTIONS, ColumnError, refuse_columns, require_columns
from antehoc.data.tables.formats import read_table
from antehoc.data.tables.table import is_frame
from antehoc.errors import AntehocError

LAYOUTS = (
    (cifar.is_cifar, cifar.read_cifar),
    (cub_awa.is_cub, cub_awa.read_cub),
    (cub_awa.is_awa, cub_awa.read_awa),
    (imagenet.is_imagenet, imagenet.read_imagenet),
)
ANNOTATED_LAYOUTS = ((cub_awa.is_cub, cub_awa.annotate_cub), (cub_awa.is_awa, cub_awa.annotate_awa))
NO_TABLE = "the images are not listed by a table. Give the table as DATA, or leave the option out."


def read_dataset(data: Any, attributes: Any = None, options: DataOptions = DataOptions()) -> Dataset:  # noqa: B008
    """List the images with their classes, splits, groups and attributes."""
    if isinstance(attributes, str | os.PathLike):
        attributes = _existing(attributes)
    elif attributes is not None and not is_frame(attributes):
        raise AntehocError(f"The attributes are a {type(attributes).__name__}. Give a path or a DataFrame.")
    if isinstance(data, str | os.PathLike):
        named = os.fspath(data).lower() in ("cifar10", "cifar-10") and not Path(data).exists()
        data = cifar.download_cifar() if named else _existing(data)
    if attributes is None and not isinstance(data, Dataset):
        refuse_columns(options, ["attribute_columns"], "there is no table of attributes. Add --attributes.")
    try:
        dataset, from_table = _read(data, attributes, options)
        if attributes is not None and (dataset.attributes is None or dataset is data):
            dataset = _annotate(dataset, attributes, options, from_table)
        elif not from_table:
            refuse_columns(options, COLUMN_OPTIONS, NO_TABLE)
    except OSError as error:
        what = error.filename or "The data"
        raise AntehocError(f"{what} cannot be read: {error.strerror or error}.") from error
    return dataset if dataset is data else group_copies(_as_asked(dataset, options.several_labels))


def _as_asked(dataset: Dataset, several: bool | None) -> Dataset:
    """Unless it is asked for, lists that all hold one label are plain labels."""
    if several or dataset.tags is None:
        return dataset.tagged(dataset.members) if several else dataset
    if (dataset.tags.sum(1) == 1).all():
        return replace(dataset, tags=None)
    if several is False:
        raise AntehocError("Some images have several labels or none, but this model has one label an image.")
    return dataset


def read_for_run(data: Any, attributes: Any, options: DataOptions) -> Dataset:
    """Read other data with a run's stored options, but for the columns that this data does not have."""
    try:
        return read_dataset(data, attributes, options)
    except ColumnError as error:
        unset: dict[str, Any] = {error.option: None}
        return read_for_run(data, attributes, replace(options, **unset))


def _existing(typed: str | os.PathLike[str]) -> Path:
    path = absolute(typed)
    if not os.fspath(typed) or not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on overlong names)
        raise AntehocError(f"{os.fspath(typed) or 'An empty path'} does not exist. Give a folder or a table.")
    return path


def _read(data: Any, attributes: Any, options: DataOptions) -> tuple[Dataset, bool]:
    """The data set, and whether a table was read for it with the column options."""
    if isinstance(data, Dataset):
        return data, True
    if isinstance(data, Path) and data.is_dir():
        for recognise, read in LAYOUTS:
            if root := _find(data, recognise):
                return read(root), False
        return read_folder(data, attributes, options)
    if isinstance(data, Path) or is_frame(data):
        own = attributes is data or (isinstance(data, Path) and is_among(attributes, data))
        return ImageList(read_table(data, options), options).dataset(own), True
    if memory.is_pair(data):
        return memory.read_pair(*data), False
    if hasattr(data, "__iter__") or hasattr(data, "__getitem__"):
        return memory.read_items(data), False
    raise AntehocError(
        f"The data is a {type(data).__name__}. Give a folder, a table, (images, labels) or a torch Dataset."
    )


def _annotate(dataset: Dataset, source: Any, options: DataOptions, from_table: bool) -> Dataset:
    if isinstance(source, Path) and source.is_dir():
        for recognise, read in ANNOTATED_LAYOUTS:
            if root := _find(source, recognise):
                if not from_table:
                    refuse_columns(options, COLUMN_OPTIONS, NO_TABLE)
                refuse_columns(options, ["attribute_columns"], f"{root.name} is no table. Leave it out.")
                return read(dataset, root, options)
        tables = tables_in(source)
        if len(tables) != 1:
            raise AntehocError(
                f"{source} is not the folder of CUB or AwA2, and holds {len(tables) or 'no'} tables. "
                "Give the table of attributes itself."
            )
        source = tables[0]
    table = read_table(source, options)
    if not from_table:  # the column options can only mean this table
        require_columns(table, options)
        refuse_columns(options, ["split_column"], NO_TABLE)
    return annotate(dataset, table, options)


def _find(folder: Path, recognise: Callable[[Path], bool]) -> Path | None:
    """The folder of a standard data set: this one, or the one that its archive unpacked to."""
    found = [folder] if recognise(folder) else list(filter(recognise, subfolders(folder)))
    if len(found) > 1:
        raise AntehocError(f"{folder} holds both {found[0].name} and {found[1].name}. Give one of them.")
    return found[0] if found else None


def source_of(data: Any) -> str | None:
    """How to read the data again: its full path, or a name such as `cifar10`."""
    if not isinstance(data, str | os.PathLike):
        return None
    path = Path(data).expanduser()
    return str(path.resolve() if path.exists() else data)
