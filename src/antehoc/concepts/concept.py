"""One concept, and the pictures that show it."""

import base64
import io
from dataclasses import dataclass, field
from typing import Literal

from PIL import Image

Point = tuple[float, float]  # x and y, as fractions of the image's width and height
Source = Literal["given", "discovered", "taught"]  # by annotations, by the training, or by boxes

REACHED = 0.25


@dataclass(frozen=True)
class Example:
    """A training image that shows a concept."""

    image: str
    label: str
    activation: float
    peak: Point
    crop: str  # base64 JPEG: an undistorted square around the peak
    context: str  # base64 JPEG: the whole image, small, in its own proportions
    heat: str  # base64 grey PNG: the concept's map, one pixel a patch, to be stretched over `context`


@dataclass(frozen=True)
class Reach:
    """Where a ban of a concept would hide something."""

    images: float  # the share of the training images
    classes: tuple[int, ...]  # those in which that share is at least `REACHED`


@dataclass(frozen=True)
class Concept:
    """One concept: its names, and how it behaves on the training images."""

    id: str
    kind: Source = "discovered"
    name: str | None = None  # given by a person
    suggestion: str | None = None  # proposed by `antehoc name`, and not yet accepted
    signature: str = ""  # opaque; lets a review find the same thing in a later training
    presence: float = 0.0  # the share of training images that show it
    border_share: float = 0.0  # the share of its peaks that lie at the edge of the image
    class_match: float = 0.0  # F1 between showing it and being of its best-matching class
    restates: str | None = None  # the class that it merely restates
    cooccurrence: dict[int, float] = field(
        default_factory=dict
    )  # class index: share of that class showing it
    examples: tuple[Example, ...] = ()  # from strong to weak
    reach: Reach | None = None

    @property
    def title(self) -> str:
        """What to call it in front of a person."""
        return self.name or (f"{self.suggestion}?" if self.suggestion else self.id)


def opened(picture: str) -> Image.Image:
    """One of an example's pictures."""
    return Image.open(io.BytesIO(base64.b64decode(picture)), formats=("JPEG", "PNG"))
