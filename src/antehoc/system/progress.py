"""Progress bars and notices, all on standard error."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from rich.console import Console
from rich.progress import track as rich_track

Item = TypeVar("Item")

SECONDS_BETWEEN_LINES = 30

log = logging.getLogger("antehoc")

Watcher = Callable[[str, float], None]  # told what is being done, or "", and the share of it that is done
_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watched(watcher: Watcher) -> Iterator[None]:
    """Send this thread's progress to `watcher` and not to the terminal. It stops the work by raising."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def report(description: str = "", share: float = 0.0) -> None:
    """Tell any watcher. Long work calls this often, since only here can it be stopped."""
    if watcher := _watcher.get():
        watcher(description, share)


def track(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    """Iterate behind a progress bar, or with an occasional line where the output is a log file."""
    if _watcher.get():
        for done, item in enumerate(items):
            report(description, done / total)
            yield item
        return
    console = Console(stderr=True)
    if total > 1 and console.is_interactive and log.level <= logging.INFO:
        yield from rich_track(items, description, total, console=console, transient=True)
        return
    last_line = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - last_line > SECONDS_BETWEEN_LINES:
            log.info("%s: %d%%", description, 100 * done // total)
            last_line = time.monotonic()
        yield item
