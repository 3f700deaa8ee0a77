"""The corrections that a person asks for, and the file that carries them."""

from dataclasses import dataclass

REVIEW_FORMAT = 1


@dataclass(frozen=True)
class Correction:
    """What a reviewer wants done with one concept."""

    id: str
    name: str | None = None
    ban: bool = False
    forbid: tuple[str, ...] = ()  # classes that may not use it
    signature: str = ""  # copied from the concept


@dataclass(frozen=True)
class Review:
    """The content of a review file."""

    run: str  # the id of the reviewed run
    backbone: str  # signatures mean something only to this backbone
    concepts: tuple[Correction, ...]
    format: int = REVIEW_FORMAT
