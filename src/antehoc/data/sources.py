"""From whatever DATA is to a data set: this recognises the layout and hands it to its reader."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from antehoc.config import DataOptions
from antehoc.data import annotated, cifar, imagenet, memory
from antehoc.data.attributes import align, annotate
from antehoc.data.columns import find_roles, open_table
from antehoc.data.dataset import Dataset
from antehoc.data.folders import has_class_folders, read_folders
from antehoc.data.listing import absolute, entries, holds_images, subfolders
from antehoc.data.manifest import read_manifest
from antehoc.data.samples import Sample, assemble, split_named
from antehoc.data.table import TABLE_SUFFIXES, Table, is_frame
from antehoc.errors import AntehocError
from antehoc.results import Note

__all__ = ["align", "read_dataset"]

LAYOUTS = (
    (cifar.is_cifar, cifar.read_cifar),
    (annotated.is_cub, annotated.read_cub),
    (annotated.is_awa, annotated.read_awa),
    (imagenet.is_imagenet, imagenet.read_imagenet),
)
ANNOTATED_LAYOUTS = ((annotated.is_cub, annotated.annotate_cub), (annotated.is_awa, annotated.annotate_awa))


def read_dataset(data: Any, attributes: Any = None, options: DataOptions = DataOptions()) -> Dataset:  # noqa: B008
    """List the images with their classes, splits, groups and attributes. Nothing is decoded."""
    if isinstance(attributes, str | os.PathLike):
        attributes = _existing(attributes)
    elif attributes is not None and not is_frame(attributes):
        raise AntehocError(f"The attributes are a {type(attributes).__name__}. Give a path or a DataFrame.")
    if isinstance(data, str | os.PathLike):
        named = os.fspath(data).lower() in ("cifar10", "cifar-10") and not Path(data).exists()
        data = cifar.download_cifar() if named else _existing(data)
    try:
        dataset = _read(data, attributes, options)
        if attributes is not None and (dataset.attributes is None or dataset is data):
            dataset = _annotate(dataset, attributes, options)
    except OSError as error:
        raise AntehocError(
            f"{error.filename or 'The data'} cannot be read: {error.strerror or error}."
        ) from error
    return dataset


def _existing(typed: str | os.PathLike[str]) -> Path:
    path = absolute(typed)
    if not os.fspath(typed) or not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on overlong names)
        raise AntehocError(f"{os.fspath(typed) or 'An empty path'} does not exist. Give a folder or a table.")
    return path


def _read(data: Any, attributes: Any, options: DataOptions) -> Dataset:
    if isinstance(data, Dataset):
        return data
    if isinstance(data, Path) and data.is_dir():
        return _read_folder(data, attributes, options)
    if isinstance(data, Path) or is_frame(data):
        own = attributes is data or (isinstance(data, Path) and _among(attributes, data))
        return _read_table(open_table(data, options), own, options)
    if memory.is_pair(data):
        return memory.read_pair(*data)
    if hasattr(data, "__iter__") or hasattr(data, "__getitem__"):
        return memory.read_items(data)
    raise AntehocError(
        f"The data is a {type(data).__name__}. Give a folder, a table, (images, labels) or a torch Dataset."
    )


def _among(attributes: Any, *paths: Path) -> bool:
    return isinstance(attributes, Path) and any(attributes.samefile(path) for path in paths)


def _read_table(table: Table, own_attributes: bool, options: DataOptions) -> Dataset:
    samples, notes = read_manifest(table, options)
    dataset = assemble(list(samples.values()), table.name, notes)
    if own_attributes:
        return annotate(dataset, table, options, [(row, image) for image, row in enumerate(samples)])
    return dataset


def _read_folder(folder: Path, attributes: Any, options: DataOptions) -> Dataset:
    for recognise, read in LAYOUTS:
        if root := _find(folder, recognise):
            return read(root)
    paths = _tables(folder)
    if not paths and (folder / "data").is_dir() and not holds_images(folder):
        paths = _tables(folder / "data")  # where Hugging Face keeps them
    if paths and (options.label_column or not has_class_folders(folder)):
        tables = {path: open_table(path, options) for path in paths}
        if dataset := _read_listed(folder, tables, attributes, options):
            return dataset
    if options.group_column and attributes is None:
        raise AntehocError(
            f"--group-column needs a table, and {folder} is read as class folders. Give the table."
        )
    samples, notes = read_folders(folder)
    message = "{} is not read: the classes come from the folders. To use it, give it as DATA or --attributes."
    notes += [
        Note("warning", p.name, message.format(p.name)) for p in paths if not _among(attributes, p, folder)
    ]
    return assemble(samples, str(folder), notes)


def _read_listed(
    folder: Path, tables: dict[Path, Table], attributes: Any, options: DataOptions
) -> Dataset | None:
    """The data set that a folder's one list of images describes, or its lists for each split."""
    roles = {path: find_roles(table, options, strict=False) for path, table in tables.items()}
    lists = [path for path, found in roles.items() if found.image and found.label]
    if len(lists) > 1:
        lists = [path for path in lists if not _among(attributes, path)]
    if not lists and len(tables) == 1 and not _among(attributes, *tables):
        lists = list(tables)  # so that the error says which column it lacks
    if not lists:
        return None
    if len(lists) == 1:
        own = _among(attributes, lists[0]) or (len(tables) == 1 and _among(attributes, folder))
        return _read_table(tables[lists[0]], own, options)
    if not all(split_named(path.stem) for path in lists):
        raise AntehocError(
            f"{folder} holds several tables: {', '.join(p.name for p in lists)}. Give one of them."
        )
    samples: list[Sample] = []
    notes: list[Note] = []
    for path in lists:
        found, skipped = read_manifest(tables[path], options)
        samples += [
            sample._replace(split=sample.split or split_named(path.stem)) for sample in found.values()
        ]
        notes += skipped
    return assemble(samples, str(folder), notes)


def _annotate(dataset: Dataset, source: Any, options: DataOptions) -> Dataset:
    if isinstance(source, Path) and source.is_dir():
        for recognise, read in ANNOTATED_LAYOUTS:
            if root := _find(source, recognise):
                return read(dataset, root, options)
        tables = _tables(source)
        if len(tables) != 1:
            raise AntehocError(
                f"{source} is not the folder of CUB or AwA2, and holds {len(tables) or 'no'} tables. "
                "Give the table of attributes itself."
            )
        source = tables[0]
    return annotate(dataset, open_table(source, options), options)


def _find(folder: Path, recognise: Callable[[Path], bool]) -> Path | None:
    """The folder of a standard data set: this one, or the one that its archive unpacked to."""
    found = [folder] if recognise(folder) else list(filter(recognise, subfolders(folder)))
    if len(found) > 1:
        raise AntehocError(f"{folder} holds both {found[0].name} and {found[1].name}. Give one of them.")
    return found[0] if found else None


def _tables(folder: Path) -> list[Path]:
    return [
        folder / e.name for e in entries(folder) if e.name.lower().endswith(TABLE_SUFFIXES) and e.is_file()
    ]
