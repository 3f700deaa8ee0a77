"""The file that carries a person's corrections."""

import codecs
import os
from dataclasses import dataclass
from pathlib import Path

from antehoc.concepts.corrections import Correction
from antehoc.config import parse
from antehoc.errors import AntehocError

REVIEW_FORMAT = 2


@dataclass(frozen=True)
class Review:
    """The content of a review file."""

    run: str  # the id of the reviewed run
    backbone: str  # the feature space of any signature that names none, as in format 1
    concepts: tuple[Correction, ...]
    format: int = REVIEW_FORMAT
    subject: bool = False  # whether the model is to look only at the subject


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
