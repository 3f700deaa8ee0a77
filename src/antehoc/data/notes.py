"""What reading the data left out, or has a doubt about."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from antehoc.system.progress import log

MOST_NOTES = 10


@dataclass(frozen=True)
class Note:
    """A file or class that reading the data left out or has a doubt about."""

    kind: Literal[
        "skipped", "duplicate", "leak", "warning"
    ]  # a leak is a training photo found in val or test
    subject: str
    message: str


def log_notes(notes: Sequence[Note]) -> None:
    """Warn of what reading the data left out or doubts."""
    for note in sorted(notes, key=lambda note: note.kind == "duplicate")[:MOST_NOTES]:
        log.warning("%s%s", "Left out: " if note.kind == "skipped" else "", note.message)
    if len(notes) > MOST_NOTES:
        log.warning("There are %d more such notes; the report lists them.", len(notes) - MOST_NOTES)
