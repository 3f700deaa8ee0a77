"""Finding the image or class that a table means, though it was typed on another machine or in short."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from urllib.parse import unquote

from antehoc.data.dataset import Dataset
from antehoc.data.listing import is_image_name
from antehoc.data.tables.table import plain
from antehoc.errors import AntehocError

UPLOAD_PREFIX = re.compile("^[0-9a-f]{8}((-[0-9a-f]{4}){3}-[0-9a-f]{12})?[-_]")

Links = list[tuple[int, int]]  # a row of a table, and an image that it describes


def forward_slashes(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))


def is_rooted(path: str) -> bool:
    return bool(re.match(r"[/\\]|[A-Za-z]:[/\\]|file:|\w+://", path))


def _uploaded_name(path: str) -> str:
    """The file behind a web address, or behind the random prefix that labelling tools give an upload."""
    name = unquote(re.sub(r".*\?\w+=(?=[^&]*$)|\?.*", "", path)).rpartition("/")[2]
    return name if "://" in path or "?" in path or (UPLOAD_PREFIX.match(name) and is_rooted(path)) else ""


class NameIndex:
    """Looks relative paths up by their ending, in any letter case, with or without the suffix."""

    def __init__(self, names: Iterable[str]) -> None:
        self._exact: dict[str, list[int]] = defaultdict(list)
        self._whole: dict[str, list[int]] = defaultdict(list)
        self._ending: dict[str, list[int]] = defaultdict(list)
        for row, name in enumerate(names):
            self._exact[name].append(row)
            endings = _endings(name)
            self._whole[endings[0]].append(row)
            for ending in endings:
                self._ending[ending].append(row)
                if is_image_name(ending):
                    self._ending[ending.rpartition(".")[0]].append(row)

    def find(self, typed: str, from_elsewhere: bool) -> list[int]:
        """The rows that `typed` may mean. `from_elsewhere` lets it start with folders that are not here."""
        endings = _endings(typed)
        found = self._exact.get(typed) or self._whole.get(endings[0]) or self._ending.get(endings[0])
        if not found and from_elsewhere:
            found = next((self._whole[ending] for ending in endings if ending in self._whole), None)
        if not found and (name := _uploaded_name(typed)):
            found = self.find(name, False) or self.find(UPLOAD_PREFIX.sub("", name), False)
        return found or []


def link_classes(dataset: Dataset, names: Sequence[str]) -> Links:
    """Link each row to the images of the class that it names, exactly or but for case and punctuation."""
    exact = {name: [label] for label, name in enumerate(dataset.classes)}
    loose, images = defaultdict(list), defaultdict(list)
    typed = set(names)
    for label, name in enumerate(dataset.classes):
        if name not in typed and plain(name):
            loose[plain(name)].append(label)
    for image, label in enumerate(dataset.labels.tolist()):
        images[label].append(image)
    links = []
    for row, name in enumerate(names):
        labels = exact.get(name) or loose.get(plain(name), [])
        if len(labels) == 1:
            links += [(row, image) for image in images[labels[0]]]
    return links


def link_images(
    dataset: Dataset,
    names: Sequence[str],
    where: Callable[[int], str],
    folder: Path | None = None,
    labels: Sequence[str] | None = None,
) -> Links:
    """Link each row to the image that it names. `labels` decide between files of one name."""
    index = NameIndex(picture.name for picture in dataset.pictures)
    at_path = defaultdict(list)
    for image, file in dataset.files().items():
        at_path[file.as_posix()].append(image)
    base = (folder or Path.cwd()).as_posix()
    links = []
    for row, name in enumerate(names):
        if not name:
            continue
        path = forward_slashes(posixpath.join(base, forward_slashes(name)))
        found = at_path.get(path) or index.find(name, from_elsewhere=True)
        if len(found) > 1 and labels:
            found = [image for image in found if dataset.label(image) == labels[row]] or found
        meant = sorted({dataset.pictures[image].name for image in found})
        if len(meant) > 1:
            raise AntehocError(f"{where(row)}: {name} may be {meant[0]} or {meant[1]}. Add its folder.")
        links += [(row, image) for image in found]
    return links


def _endings(path: str) -> list[str]:
    parts = unicodedata.normalize("NFC", forward_slashes(path)).casefold().split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
