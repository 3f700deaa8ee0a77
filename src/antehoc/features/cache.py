"""A size-limited store of computed arrays that any number of runs can share."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import xxhash

from antehoc.errors import AntehocError
from antehoc.system.files import cache_folder, write
from antehoc.system.progress import log, track

DEFAULT_LIMIT_GB = 10.0
CHECKSUM_BYTES = 8
WRITERS = 4
# ANTEHOC_CACHE may be a folder with other things in it: only names like these are ever deleted.
ENTRY_NAME = re.compile(r"\.?[0-9a-f]{32}\.features")


@dataclass(frozen=True)
class Usage:
    """What the cache holds."""

    folder: str
    entries: int
    bytes: int
    limit_bytes: int


class Cache:
    """One checksummed file an entry, so that an interrupted, damaged or shared cache costs only time."""

    def __init__(self) -> None:
        self.folder = cache_folder() / "features"
        limit = os.environ.get("ANTEHOC_CACHE_GB") or DEFAULT_LIMIT_GB
        try:
            self.limit = int(float(limit) * 1e9)
        except (ValueError, OverflowError):
            raise AntehocError(f"ANTEHOC_CACHE_GB is {limit!r}. Set it to a number, such as 10.") from None
        self._written = 0
        self._room: int | None = None
        self._writable = True

    def __contains__(self, key: str) -> bool:
        return os.access(self._path(key), os.R_OK)

    def get(self, key: str) -> bytes | None:
        """The entry, unless it is missing or damaged."""
        path = self._path(key)
        try:
            stored = path.read_bytes()
        except OSError:
            return None
        content = stored[CHECKSUM_BYTES:]
        if xxhash.xxh3_64_digest(content) != stored[:CHECKSUM_BYTES]:
            return None
        with suppress(OSError):
            os.utime(path)
        return content

    def put(self, key: str, content: bytes) -> None:
        """Store an entry, evicting the longest unused ones to make room."""
        if self._admit(content):
            self._store(key, content)

    def through(
        self,
        keys: Sequence[str],
        compute: Callable[[Sequence[int]], Iterator[bytes]],
        backlog: int,
        title: str = "",
    ) -> Iterator[bytes]:
        """The entry of each key. `compute` makes those that are missing, from their places among the keys."""
        cached = [key in self for key in keys]
        missing = [place for place, hit in enumerate(cached) if not hit]
        fresh = track(compute(missing), title, len(missing)) if title else compute(missing)
        with self.writing(backlog) as put:
            for place, (key, hit) in enumerate(zip(keys, cached, strict=True)):
                entry = self.get(key) if hit else None
                if entry is None:
                    entry = next(compute([place]) if hit else fresh)  # a hit may be damaged
                    put(key, entry)
                yield entry
        if missing:
            next(fresh, None)  # ends the progress bar and the decoding threads

    @contextmanager
    def writing(self, backlog: int) -> Iterator[Callable[[str, bytes], None]]:
        """A `put` that leaves the writing to threads, and waits only when they are `backlog` behind."""
        pending: deque[Future[None]] = deque()

        def put(key: str, content: bytes) -> None:
            if self._admit(content):
                pending.append(writers.submit(self._store, key, content))
            if len(pending) > backlog:
                pending.popleft().result()

        with ThreadPoolExecutor(WRITERS) as writers:
            yield put

    def _admit(self, content: bytes) -> bool:
        size = CHECKSUM_BYTES + len(content)
        self._written += size
        # A data set larger than the cache would otherwise evict its own entries just before it needs them.
        if not self._writable or self._written > self.limit:
            return False
        if self._room is None or self._room < size:
            self._room = self.limit - self.shrink(self.limit * 19 // 20 - size)
        self._room -= size
        return True

    def _store(self, key: str, content: bytes) -> None:
        try:
            write(self._path(key), xxhash.xxh3_64_digest(content) + content)
        except AntehocError as error:
            if self._writable:
                self._writable = False
                log.warning("Going on without adding to the cache. %s", error)

    def shrink(self, target: int) -> int:
        """Evict the longest unused entries until at most `target` bytes are left; return how many are."""
        entries = sorted(self._entries())
        total = sum(size for _, size, _ in entries)
        for _, size, path in entries:
            if total <= target:
                break
            with suppress(OSError):
                Path(path).unlink()
            total -= size
        return total

    def usage(self) -> Usage:
        """Where the cache is and how full."""
        sizes = [size for _, size, _ in self._entries()]
        return Usage(str(self.folder), len(sizes), sum(sizes), self.limit)

    def _path(self, key: str) -> Path:
        name = xxhash.xxh3_128_hexdigest(key.encode())
        return self.folder / name[:2] / f"{name}.features"

    def _entries(self) -> list[tuple[int, int, str]]:
        """With plain strings: as `Path`s, a full cache would take seconds."""
        entries = []
        for folder in self.folder.glob("??/"):
            with suppress(OSError):
                for entry in list(os.scandir(folder)):
                    with suppress(OSError):  # another run may have evicted it
                        if ENTRY_NAME.fullmatch(entry.name):
                            status = entry.stat()
                            entries.append((status.st_mtime_ns, status.st_size, entry.path))
        return entries
