"""One entry of the audit."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

# The last two are found only in runs of format 1.
Kind = Literal["stamp", "border", "background", "companion", "restates_class", "single_concept"]
Change = Literal["covered", "pasted", "moved"]


@dataclass(frozen=True)
class Finding:
    """Something that the model leans on, and perhaps should not."""

    kind: Kind
    concepts: tuple[str, ...]  # ids; the first is the one to look at
    classes: tuple[str, ...]
    score: float  # higher is more urgent
    reason: str
    effect: float | None = None  # the share of the tried images whose answer changed
    cure: tuple[str, ...] = ()  # the arguments of `antehoc edit`

    @property
    def is_of_surroundings(self) -> bool:
        """Whether it is about all that is not the subject, and not about one concept."""
        return not self.concepts or "--subject" in self.cure


@dataclass(frozen=True)
class Verdict:
    """An image and its answer."""

    picture: str  # base64 JPEG
    label: str
    probability: float


@dataclass(frozen=True)
class Exhibit:
    """One training image before and after its pixels were changed."""

    change: Change
    before: Verdict
    after: Verdict


class Measured(NamedTuple):
    finding: Finding
    exhibits: tuple[Exhibit, ...]
