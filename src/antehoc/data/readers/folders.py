"""A folder of class folders, with or without split folders above them."""

from itertools import islice
from pathlib import Path

from antehoc.data.dataset import Dataset, Picture
from antehoc.data.listing import entries, holds_images, is_image_name, subfolders, walk
from antehoc.data.notes import Note, file_notes
from antehoc.data.readers.masks import MASK_FOLDER, without_masks
from antehoc.data.samples import SPLIT_WORDS, Sample, assemble, split_named
from antehoc.errors import AntehocError

LAYOUT = "Put each class's images into a folder of its own, or give a table with image and label columns."


def read_folders(root: Path) -> Dataset:
    """Every image under its class, and notes on what was passed over."""
    notes: list[Note] = []
    top = _unwrapped(root)
    splits = _split_folders(top)
    samples = [] if splits else _classes(root, top, "", notes)
    for folder, split in splits.items():
        samples += _classes(root, _unwrapped(folder), split, notes)
    samples = without_masks(samples, notes)
    if splits:
        _check_not_classes(top, splits)
        notes += _loose(root, top)
        for folder in _image_folders(top):
            if folder not in splits:
                name = _name(root, folder)
                notes.append(Note("skipped", name, f"{name} is not a split with class folders in it."))
    elif not samples or all(str(sample.label).lower() in SPLIT_WORDS for sample in samples):
        cause = "holds images but no class folders" if holds_images(root) else "holds no images"
        raise AntehocError(f"{root} {cause}. {LAYOUT}")
    return assemble(samples, str(root), notes)


def class_samples(folder: Path, shown_as: str, split: str = "") -> list[Sample]:
    return [Sample(Picture(*image), folder.name, split) for image in walk(folder, f"{shown_as}/")]


def has_class_folders(root: Path) -> bool:
    """Whether the folders alone tell classes apart."""
    return bool(_split_folders(root)) or sum(not split_named(f.name) for f in _image_folders(root)) > 1


def _check_not_classes(top: Path, splits: dict[Path, str]) -> None:
    """`train/day` beside `bus/day` and `car/day` may be a split or a class."""
    others = [f for f in _image_folders(top) if not split_named(f.name) and not MASK_FOLDER.search(f.name)]
    first = next(iter(splits))
    inside = {child.name for child in subfolders(first)}
    alike = [other for other in others if inside & {child.name for child in subfolders(other)}]
    if len(alike) >= len(splits) or (len(splits) == 1 and len(others) > 1):
        raise AntehocError(
            f"{first} may be a split, or a class like {(alike or others)[0].name} beside it. Rename it "
            "if it is a class; if it is a split, give it as DATA or move the other folders away."
        )


def _image_folders(folder: Path) -> list[Path]:
    return [child for child in subfolders(folder) if holds_images(child)]


def _unwrapped(folder: Path) -> Path:
    """Unpacking an archive often leaves one folder around the data."""
    inside = list(islice(filter(holds_images, subfolders(folder)), 2))
    if len(inside) != 1 or _loose(folder, folder) or _loose(folder, inside[0]):
        return folder
    if split_named(inside[0].name) and inside[0].name != folder.name:
        return folder
    return inside[0] if len(_image_folders(inside[0])) > 1 else folder


def _split_folders(root: Path) -> dict[Path, str]:
    # A split holds class folders, which tells it from the class `train` among cars and buses.
    children = subfolders(root)
    inside = {child: _image_folders(child) for child in children if split_named(child.name)}
    splits = {child: split_named(child.name) for child, classes in inside.items() if classes}
    if len(splits) == 1 and len(children) > len(inside):
        (only,) = splits
        if len(inside[only]) == 1 and any(holds_images(child) for child in children if child not in inside):
            return {}
    # Beside splits with real classes, `test/images` is a set without labels.
    labelled = {child: split for child, split in splits.items() if inside[child] != [child / "images"]}
    return labelled or splits


def _classes(root: Path, folder: Path, split: str, notes: list[Note]) -> list[Sample]:
    notes += _loose(root, folder)
    samples = []
    for child in subfolders(folder):
        name = _name(root, child)
        found = class_samples(child, name, split)
        if not found:
            notes.append(Note("warning", name, f"The folder {name} holds no images."))
        samples += found
    return samples


def _loose(root: Path, folder: Path) -> list[Note]:
    files = (entry.name for entry in entries(folder) if is_image_name(entry.name) and not entry.is_dir())
    prefix = "" if folder == root else f"{_name(root, folder)}/"
    return file_notes("skipped", [prefix + name for name in files], "image", "in no class folder.")


def _name(root: Path, path: Path) -> str:
    return path.relative_to(root).as_posix()
