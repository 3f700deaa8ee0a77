"""One entry of the audit."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    """One entry of the audit."""

    kind: Literal["stamp", "border", "background", "restates_class", "single_concept"]
    concepts: tuple[str, ...]  # ids; the first is the one to look at
    classes: tuple[str, ...]
    score: float  # higher is more urgent
    reason: str
