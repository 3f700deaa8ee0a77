"""The file that carries a person's corrections."""

import codecs
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from antehoc.concepts.corrections import Correction
from antehoc.config import parse
from antehoc.data.boxes import Box
from antehoc.data.relabelling import Relabel
from antehoc.errors import AntehocError

REVIEW_FORMAT = 2


@dataclass(frozen=True)
class DrawnImage:
    """An image with the boxes that were drawn on it."""

    image: str  # its name, for people
    boxes: tuple[Box, ...]
    key: str = ""  # the hash by which the run knows it
    picture: str = ""  # base64, for one that is not of the run


@dataclass(frozen=True)
class Drawing:
    """Boxes around one thing, which is to become a concept, be banned, or be the subject."""

    purpose: Literal["teach", "ban", "subject"]
    images: tuple[DrawnImage, ...]
    name: str = ""
    id: str = ""  # that a taught concept is to have


@dataclass(frozen=True)
class Review:
    """The content of a review file."""

    run: str  # the id of the reviewed run
    backbone: str  # the feature space of any signature that names none, as in format 1
    concepts: tuple[Correction, ...]
    format: int = REVIEW_FORMAT
    subject: bool = False  # whether the model is to look only at the subject
    drawings: tuple[Drawing, ...] = ()
    labels: tuple[Relabel, ...] = ()
    undone: tuple[Correction, ...] = ()  # the parts of the run's own edits to take back
    undone_subject: bool = False
    then: "Review | None" = None  # of the model that all the above gives

    @property
    def ends_with_subject(self) -> bool:
        wanted = False
        for stage in self.stages():
            drawn = any(each.purpose == "subject" for each in stage.drawings)
            wanted = (wanted or stage.subject or drawn) and not stage.undone_subject
        return wanted

    def stages(self) -> list["Review"]:
        """Each to be applied to the result of the one before."""
        return [replace(self, then=None), *(self.then.stages() if self.then else ())]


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
    return parse_review(content, str(path))


def parse_review(content: bytes, origin: str) -> Review:
    check_format(content, REVIEW_FORMAT, f"The review {origin}")
    return parse(Review, content, f"{origin} is not a review file")
