"""The corrections that a person asks for, and the file that carries them."""

import codecs
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from antehoc.config import parse
from antehoc.errors import AntehocError

REVIEW_FORMAT = 2


@dataclass(frozen=True)
class Correction:
    """What a reviewer wants done with one concept."""

    id: str
    name: str | None = None
    ban: bool = False
    forbid: tuple[str, ...] = ()  # classes that may not use it
    signature: str = ""  # copied from the concept

    def barred(self, classes: Sequence[str]) -> list[int]:
        """The places of the classes that may not use the concept."""
        return [place for place, name in enumerate(classes) if self.ban or name in self.forbid]


@dataclass(frozen=True)
class Review:
    """The content of a review file."""

    run: str  # the id of the reviewed run
    backbone: str  # the feature space of any signature that names none, as in format 1
    concepts: tuple[Correction, ...]
    format: int = REVIEW_FORMAT


@dataclass(frozen=True)
class Versioned:
    """The one field that every stored format has."""

    format: int = 1


def check_format(content: bytes, newest: int, origin: str) -> None:
    """Refuse a file from a later release before its other fields confuse the message."""
    found = parse(Versioned, content, f"{origin} is damaged").format
    if found > newest:
        raise AntehocError(
            f"{origin} has format {found}, and this antehoc reads up to {newest}. Upgrade antehoc."
        )


def read_review(path: str | os.PathLike[str]) -> Review:
    """The review that a report page or an edit has saved."""
    try:
        content = Path(path).read_bytes().removeprefix(codecs.BOM_UTF8)
    except OSError as error:
        raise AntehocError(f"The review {path} cannot be read: {error.strerror}.") from error
    check_format(content, REVIEW_FORMAT, f"The review {path}")
    return parse(Review, content, f"{path} is not a review file")


def in_space(signature: str, space: str) -> str:
    """A signature is `space:vector`, since a patch's features mean something to one backbone only."""
    return f"{space}:{signature}" if signature and ":" not in signature else signature


def merged(corrections: Iterable[Correction]) -> tuple[Correction, ...]:
    """One correction a concept: bans and forbidden classes add up, and the last name wins."""
    by_id: dict[str, Correction] = {}
    for new in corrections:
        old = by_id.get(new.id, new)
        forbid = tuple(dict.fromkeys(old.forbid + new.forbid))
        by_id[new.id] = Correction(
            new.id, new.name or old.name, old.ban or new.ban, forbid, old.signature or new.signature
        )
    return tuple(by_id.values())
