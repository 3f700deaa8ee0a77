"""Progress bars and notices, all on standard error."""

import logging
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import track as rich_track

Item = TypeVar("Item")

SECONDS_BETWEEN_LINES = 30

log = logging.getLogger("antehoc")


def track(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    """Iterate behind a progress bar, or with an occasional line where the output is a log file."""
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
