"""Plain records: what training finds out about a model, and what a model answers."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    import pandas as pd

Point = tuple[float, float]  # x and y, as fractions of the image's width and height


@dataclass(frozen=True)
class Note:
    """A file or class that reading the data left out or has a doubt about."""

    kind: Literal[
        "skipped", "duplicate", "leak", "warning"
    ]  # a leak is a training photo found in val or test
    subject: str
    message: str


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
class Concept:
    """One concept: its names, and how it behaves on the training images."""

    id: str
    kind: Literal["discovered", "given"] = "discovered"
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

    @property
    def title(self) -> str:
        """What to call it in front of a person."""
        return self.name or (f"{self.suggestion}?" if self.suggestion else self.id)


@dataclass(frozen=True)
class Finding:
    """One entry of the audit."""

    kind: Literal["stamp", "border", "background", "restates_class", "single_concept"]
    concepts: tuple[str, ...]  # ids; the first is the one to look at
    classes: tuple[str, ...]
    score: float  # higher is more urgent
    reason: str


@dataclass(frozen=True)
class Epoch:
    """One line of the metrics log."""

    stage: str
    epoch: int
    seconds: float
    losses: dict[str, float]
    validation: dict[str, float]  # "accuracy", "faithfulness", "agreement" and "loss"; may be empty


@dataclass(frozen=True)
class Prediction:
    """The answer for one image, or in `error` the reason that there is none."""

    image: str
    label: str | None = None
    probability: float | None = None
    unfamiliar: bool | None = None  # little known evidence was found
    activations: dict[str, float] | None = None  # by concept id, where asked for
    error: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """The object that `antehoc predict --json` prints."""
        always = ("label", "probability")
        return {name: value for name, value in vars(self).items() if value is not None or name in always}


class Predictions(list[Prediction]):
    """Predictions in the order of their images."""

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.json_normalize([prediction.to_dict() for prediction in self])

    def _repr_html_(self) -> str:
        return self.to_frame().to_html(max_rows=20)


@dataclass(frozen=True)
class ClassChange:
    """What an edit did to one class."""

    name: str
    dropped: tuple[str, ...]  # concept ids
    added: tuple[str, ...]
    accuracy_before: float | None  # on the test images
    accuracy_after: float | None
