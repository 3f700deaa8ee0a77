"""ImageNet and Tiny ImageNet, whose validation images lie in one folder with their labels elsewhere."""

import csv
import io
import re
import tarfile
from pathlib import Path

from antehoc.data.dataset import Dataset, Picture
from antehoc.data.listing import subfolders, walk
from antehoc.data.notes import Note
from antehoc.data.readers.folders import class_samples, read_folders
from antehoc.data.samples import Sample, assemble
from antehoc.data.tables.text import fields, parsing, read_text
from antehoc.errors import AntehocError

WNID = re.compile(r"n\d{8}")
KAGGLE_IMAGES = ("ILSVRC/Data/CLS-LOC", "Data/CLS-LOC")
TRAIN_FOLDERS = ("train", "ILSVRC2012_img_train")
VAL_FOLDERS = ("val", "ILSVRC2012_img_val", "validation")
DEVKIT = "ILSVRC2012_devkit_t12"
DEVKIT_FILES = ("data/meta.mat", "data/ILSVRC2012_validation_ground_truth.txt")
LEVELS_UP = 5  # from Kaggle's val folder to its labels


def is_imagenet(folder: Path) -> bool:
    train, val = _parts(folder)
    if train:
        return _has_wnids(train) and (val is not None or not (folder / "test").is_dir())
    return val is not None and not _has_wnids(val) and _is_official(val)


def read_imagenet(folder: Path) -> Dataset:
    """The test labels were never published, so the validation images are the test split, as in papers."""
    test = folder / "test"
    if test.is_dir() and _has_wnids(test):  # the user has made all the splits
        return read_folders(folder)
    train, val = _parts(folder)
    samples, notes = [], []
    for part, split in ((train, "train"), (val, "test")):
        if part is None:
            continue
        prefix = "" if part == folder else f"{part.name}/"
        if _has_wnids(part):
            for child in subfolders(part):
                samples += class_samples(child, prefix + child.name, split)
            continue
        labels = _flat_labels(part)
        for name, path in walk(part, prefix):
            if path.stem in labels:
                samples.append(Sample(Picture(name, path), labels[path.stem], split))
            else:
                notes.append(Note("skipped", name, f"{name} is not in the list of validation labels."))
    return assemble(samples, str(folder), notes)


def _parts(folder: Path) -> tuple[Path | None, Path | None]:
    """The folders of training and validation images."""
    if folder.name in VAL_FOLDERS:
        return None, folder
    root = _first_folder(folder, KAGGLE_IMAGES) or folder
    return _first_folder(root, TRAIN_FOLDERS), _first_folder(root, VAL_FOLDERS)


def _first_folder(parent: Path, names: tuple[str, ...]) -> Path | None:
    return next((parent / name for name in names if (parent / name).is_dir()), None)


def _has_wnids(folder: Path) -> bool:
    children = subfolders(folder)
    return bool(children) and all(WNID.fullmatch(child.name) for child in children)


def _is_official(val: Path) -> bool:
    name, _ = next(walk(val), ("", None))
    return name.startswith("ILSVRC2012_val_") or (val / "val_annotations.txt").is_file()


def _flat_labels(val: Path) -> dict[str, str]:
    """The wnid of each validation image, by its file name without the suffix."""
    if (path := val / "val_annotations.txt").is_file():
        with parsing(path):
            return {Path(row[0]).stem: row[1] for row in fields(path)}
    for folder in (val, *val.parents)[:LEVELS_UP]:
        if (path := folder / "LOC_val_solution.csv").is_file():
            with parsing(path):
                rows = csv.DictReader(io.StringIO(read_text(path)))
                return {row["ImageId"]: row["PredictionString"].split()[0] for row in rows}
        for path in (folder / DEVKIT, folder / "devkit", folder / f"{DEVKIT}.tar.gz"):
            if path.exists():
                with parsing(path):
                    return _devkit_labels(path)
    raise AntehocError(
        f"The images in {val} have no labels. Put {DEVKIT} (the folder or its .tar.gz) or Kaggle's "
        "LOC_val_solution.csv beside that folder, or sort the images into class folders."
    )


def _devkit_labels(devkit: Path) -> dict[str, str]:
    from scipy.io import loadmat

    if devkit.is_dir():
        meta, truth = ((devkit / name).read_bytes() for name in DEVKIT_FILES)
    else:
        with tarfile.open(devkit) as archive:
            members = (archive.extractfile(f"{DEVKIT}/{name}") for name in DEVKIT_FILES)
            meta, truth = (member.read() for member in members if member)
    # The devkit numbers the classes in an order of its own, not by sorted wnid.
    wnids = {int(entry[0]): str(entry[1]) for entry in loadmat(io.BytesIO(meta), squeeze_me=True)["synsets"]}
    return {f"ILSVRC2012_val_{row:08d}": wnids[int(number)] for row, number in enumerate(truth.split(), 1)}
