"""Which entries of a folder are images, and which are what operating systems and editors leave behind."""

import os
from collections.abc import Iterator
from pathlib import Path

from antehoc.errors import AntehocError

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".gif", ".bmp", ".tif", ".tiff", ".webp"),
    *(".avif", ".heic", ".heif", ".hif", ".jp2", ".tga", ".ppm", ".pgm", ".pbm", ".pnm"),
)
JUNK = {"__macosx", "__pycache__", "@eadir", "$recycle.bin", "system volume information", "lost+found"}


def is_image_name(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def entries(folder: Path) -> list[os.DirEntry[str]]:
    """What a folder holds, sorted by name, without hidden files and junk."""
    try:
        with os.scandir(folder) as found:
            kept = [e for e in found if not e.name.startswith((".", "~$")) and e.name.lower() not in JUNK]
    except OSError as error:
        raise AntehocError(f"{folder} cannot be listed: {error.strerror}. Check its rights.") from error
    return sorted(kept, key=lambda entry: entry.name)


def subfolders(folder: Path) -> list[Path]:
    return [folder / entry.name for entry in entries(folder) if entry.is_dir()]


def walk(folder: Path, prefix: str = "", above: frozenset[Path] = frozenset()) -> Iterator[tuple[str, Path]]:
    """Every image below a folder, in sorted order: `prefix` plus its relative name, and its path."""
    real = folder.resolve()
    if real in above:  # a link back up the tree
        return
    for entry in entries(folder):
        if entry.is_dir():
            yield from walk(folder / entry.name, f"{prefix}{entry.name}/", above | {real})
        elif is_image_name(entry.name):
            yield prefix + entry.name, folder / entry.name


def holds_images(folder: Path) -> bool:
    return next(walk(folder), None) is not None


def absolute(path: str | os.PathLike[str]) -> Path:
    """The path from the root. Links stay, because a linked file's own name and neighbours are what count."""
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111
