"""Which entries of a folder are images, and which are what other programs, or antehoc, leave behind."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from antehoc.data.notes import Note, file_notes
from antehoc.errors import AntehocError

IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".gif", ".bmp", ".tif", ".tiff", ".webp"),
    *(".avif", ".heic", ".heif", ".hif", ".jp2", ".tga", ".ppm", ".pgm", ".pbm", ".pnm", ".dcm", ".dicom"),
)
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".zst", ".7z", ".rar")
UNREAD_FORMATS = {
    "camera RAW": "raw dng cr2 cr3 crw nef nrw arw orf raf rw2 pef srw",
    "medical image": "nii nii.gz nrrd mha mhd ima svs ndpi mrxs",
    "scientific image": "czi nd2 lif lsm oib ims mrc dm3 dm4 fits fit",
    "array": "npy npz h5 hdf5 tfrecord tfrec arrow",
    "picture": "psd psb xcf exr hdr jxl jxr j2k dds pcx ico qoi svg eps ai emf wmf pdf",
    "video": "mp4 m4v mov avi mkv webm wmv mpg mpeg mts",
}
OWN_FIGURES = re.compile(r".*\.why(-\w+)?\.png|top-images\.png|cooccurrence\.png")
JUNK = {"__macosx", "__pycache__", "@eadir", "$recycle.bin", "system volume information", "lost+found"}


def is_image_name(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES)


def entries(folder: Path) -> list[os.DirEntry[str]]:
    """What a folder holds, sorted by name, without hidden files, junk and antehoc's own outputs."""
    try:
        with os.scandir(folder) as found:
            return sorted((entry for entry in found if not _is_ignored(entry)), key=lambda entry: entry.name)
    except OSError as error:
        raise AntehocError(f"{folder} cannot be listed: {error.strerror}. Check its rights.") from error


def _is_ignored(entry: os.DirEntry[str]) -> bool:
    if entry.name.startswith((".", "~$")) or entry.name.lower() in JUNK:
        return True
    if not entry.is_dir():
        return entry.name.endswith(".png") and bool(OWN_FIGURES.fullmatch(entry.name))

    def has(name: str) -> bool:
        return os.path.exists(f"{entry.path}/{name}")  # noqa: PTH110 (Path.exists raises without rights)

    finished_run = has("run.json") and has("model.safetensors")
    return finished_run or has(".unfinished/plan.json") or has("trials/request.json")


def subfolders(folder: Path) -> list[Path]:
    return [folder / entry.name for entry in entries(folder) if entry.is_dir()]


def walk(
    folder: Path, prefix: str = "", images: bool = True, above: frozenset[Path] = frozenset()
) -> Iterator[tuple[str, Path]]:
    """Every image below a folder, or else every other file: `prefix` plus its relative name, and its path."""
    real = folder.resolve()
    if real in above:  # a link back up the tree
        return
    for entry in entries(folder):
        if entry.is_dir():
            yield from walk(folder / entry.name, f"{prefix}{entry.name}/", images, above | {real})
        elif is_image_name(entry.name) == images:
            yield prefix + entry.name, folder / entry.name


def unread_files(names: Iterable[str]) -> list[Note]:
    """A note for each suffix of files that may hold images, but are not read."""
    kinds = dict.fromkeys(ARCHIVE_SUFFIXES, "archive")
    kinds |= {f".{suffix}": kind for kind, suffixes in UNREAD_FORMATS.items() for suffix in suffixes.split()}
    found = defaultdict(list)
    for name in names:
        suffix = "." + name.rpartition(".")[2].lower()
        if name.lower().endswith(".nii.gz"):
            suffix = ".nii.gz"
        if suffix in kinds:
            found[suffix].append(name)
    notes = []
    for suffix, files in found.items():
        way_out = "Unpack" if kinds[suffix] == "archive" else "Convert to PNG or TIFF"
        rest = f"not read ({kinds[suffix]}, {suffix}). {way_out} what you need."
        notes += file_notes("skipped", files, "file", rest)
    return notes


def mentions(names: Iterable[str], hints: str) -> bool:
    """Whether any name holds one of these words: a fast test that spares most data a slow pattern."""
    text = "/".join(names).lower()
    return any(hint in text for hint in hints.split())


def folder_and_stem(name: str) -> tuple[str, str]:
    folder, _, stem = name.rpartition(".")[0].rpartition("/")
    return folder, stem


def holds_images(folder: Path) -> bool:
    return next(walk(folder), None) is not None


def absolute(path: str | os.PathLike[str]) -> Path:
    """The path from the root. Links stay, because a linked file's own name and neighbours are what count."""
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111
