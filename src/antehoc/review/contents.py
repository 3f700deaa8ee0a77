"""Everything that goes on a review page."""

from collections.abc import Sequence
from dataclasses import dataclass

from antehoc.concepts.audit.finding import Exhibit
from antehoc.concepts.bank import Concepts
from antehoc.concepts.corrections import Correction
from antehoc.data.notes import Note
from antehoc.data.relabelling import Relabel
from antehoc.evaluation.changes import Consequences
from antehoc.evaluation.figures import Evaluation
from antehoc.explanation.explanation import Explanation
from antehoc.review.listing import Listed
from antehoc.system.arrays import Floats
from antehoc.training.history import Epoch


@dataclass(frozen=True)
class Case:
    """One image with its explanation."""

    listed: Listed
    explanation: Explanation
    annotations: Floats | None = None  # of the given concepts; NaN is unknown


@dataclass(frozen=True)
class Contents:
    """A run, its figures and a choice of its images."""

    title: str
    run: str  # the id that a review file names
    backbone: str
    facts: dict[str, str]  # how it was trained, ready to show: {"Training images": "1,500", ...}
    classes: tuple[str, ...]
    concepts: Concepts
    weights: Floats  # (classes, concepts); where weights differ by image, their mean
    can_ban: bool  # whether `edit` can ban and forbid with this method; renaming always works
    evaluation: Evaluation
    history: tuple[Epoch, ...]
    notes: tuple[Note, ...]
    edits: tuple[Correction, ...]  # already applied
    cases: tuple[Case, ...]  # in the order to show them; empty when the images are out of reach
    normal: str | None = None  # the class that is the absence of evidence
    tiles: tuple[int, int] = (1, 1)  # rows and columns
    exhibits: Sequence[Sequence[Exhibit]] = ()  # for each finding
    consequences: Consequences | None = None
    has_subject: bool = False
    several_labels: bool = False
    ancestors: tuple[str, ...] = ()
    answers_by_concepts: bool = True
    can_teach: bool = False  # and take a subject or a ban from boxes
    concepts_made: int = 0
    relabelled: tuple[Relabel, ...] = ()
    concept_groups: tuple[int, ...] = ()
    attribute_titles: tuple[str, ...] = ()  # of each given concept's column
    continuous: tuple[str, ...] = ()  # the ids of the given concepts that are quantities
    annotated_shares: Floats | None = None  # (classes, given concepts), in the training images
