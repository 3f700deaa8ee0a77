"""What reading the data left out, or has a doubt about."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from antehoc.system.progress import log

MOST_NOTES = 10

Kind = Literal["skipped", "duplicate", "leak", "warning"]  # a leak is a training photo found in val or test


@dataclass(frozen=True)
class Note:
    """A file or class that reading the data left out or has a doubt about."""

    kind: Kind
    subject: str
    message: str


def file_notes(kind: Kind, names: Sequence[str], noun: str, rest: str) -> list[Note]:
    """One note that counts these files, if there are any. `rest` goes on from their "is" or "are"."""
    if not names:
        return []
    start = f"{names[0]} is" if len(names) == 1 else f"{len(names):,} {noun}s, such as {names[0]}, are"
    return [Note(kind, names[0], f"{start} {rest}")]


def log_notes(notes: Sequence[Note]) -> None:
    """Warn of what reading the data left out or doubts."""
    for note in sorted(notes, key=lambda note: note.kind == "duplicate")[:MOST_NOTES]:
        log.warning("%s%s", "Left out: " if note.kind == "skipped" else "", note.message)
    if len(notes) > MOST_NOTES:
        log.warning("There are %d more such notes; the report lists them.", len(notes) - MOST_NOTES)
