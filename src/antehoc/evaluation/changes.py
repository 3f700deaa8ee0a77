"""What an edit or an update did: `changes.json`."""

from dataclasses import dataclass

from antehoc.config import parse
from antehoc.evaluation.intervals import Interval
from antehoc.storage.folder import CHANGES
from antehoc.storage.run import Run


@dataclass(frozen=True)
class ClassChange:
    """What became of one class."""

    name: str
    dropped: tuple[str, ...]  # concept ids
    added: tuple[str, ...]
    accuracy_before: float | None  # on the test images; None for a class that is new, or has none
    accuracy_after: float | None
    now_wrong: tuple[str, ...] = ()  # the test images, worst first
    now_right: tuple[str, ...] = ()


@dataclass(frozen=True)
class FigureChange:
    name: str
    before: float
    after: float
    interval: Interval | None = None  # at 95%, of the difference


@dataclass(frozen=True)
class RemovedConcept:
    id: str
    name: str | None
    crops: tuple[str, ...]  # base64 JPEG


@dataclass(frozen=True)
class ChangedAnswer:
    image: str
    truth: str
    before: str
    after: str
    probability_before: float  # of that answer
    probability_after: float
    picture: str = ""  # base64 JPEG, for the first few
    key: str = ""  # the hash of the image's content


@dataclass(frozen=True)
class Consequences:
    """The new model beside the old one, on the test images that both have."""

    run: str  # the id of the new one; a run that has only been renamed since keeps the record
    images: int
    figures: tuple[FigureChange, ...]
    classes: tuple[ClassChange, ...]  # those that have changed, the one that lost most first
    removed: tuple[RemovedConcept, ...]
    added: tuple[str, ...]  # concept ids
    unnamed: dict[str, str]  # by id, the names that were taken off concepts that have become something else
    answers: tuple[ChangedAnswer, ...]  # worst first

    @property
    def now_wrong(self) -> int:
        return sum(each.before == each.truth for each in self.answers)

    @property
    def now_right(self) -> int:
        return sum(each.after == each.truth for each in self.answers)


def stored_consequences(run: Run) -> Consequences | None:
    return None if run.changes == Run.changes else parse(Consequences, run.changes, f"{CHANGES} is damaged")
