"""Writes that either finish or leave the old file as it was."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import platformdirs

from antehoc.errors import AntehocError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block has ended without an error."""
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise AntehocError(
            f"{path} cannot be written: {error.strerror or error}. Make room, or choose another place."
        ) from error


def write(path: Path, content: bytes | str, *, durable: bool = False) -> None:
    """Write a whole file atomically; text goes in as UTF-8. `durable` also outlasts a power cut."""
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.write(content.encode(errors="backslashreplace") if isinstance(content, str) else content)
        if durable:
            file.flush()
            os.fsync(file.fileno())


def to_json(content: Any, indent: int | None = None) -> bytes:
    """A file name that is no valid text loses its odd bytes; all else is kept as typed."""
    return json.dumps(content, default=asdict, indent=indent, ensure_ascii=False).encode(errors="replace")


def cache_folder() -> Path:
    """`ANTEHOC_CACHE`, or else the user's cache folder."""
    return Path(os.environ.get("ANTEHOC_CACHE") or platformdirs.user_cache_dir("antehoc")).expanduser()
