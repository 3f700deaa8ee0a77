"""Finding the image that a table means, though it was typed on another machine or in short."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from urllib.parse import unquote

from antehoc.data.listing import is_image_name

UPLOAD_PREFIX = re.compile("^[0-9a-f]{8}((-[0-9a-f]{4}){3}-[0-9a-f]{12})?[-_]")


def forward_slashes(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))


def is_rooted(path: str) -> bool:
    return bool(re.match(r"[/\\]|[A-Za-z]:[/\\]|file:|\w+://", path))


def uploaded_name(path: str) -> str:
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
        if not found and (name := uploaded_name(typed)):
            found = self.find(name, False) or self.find(UPLOAD_PREFIX.sub("", name), False)
        return found or []


def _endings(path: str) -> list[str]:
    parts = unicodedata.normalize("NFC", forward_slashes(path)).casefold().split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
