"""The figures that `evaluate` returns. `docs/metrics.md` defines each."""

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from antehoc.concepts.audit.finding import Finding
from antehoc.data.heldout import SEEN
from antehoc.data.notes import Note
from antehoc.evaluation.by_class import ClassFigures
from antehoc.evaluation.groups import ColumnFigures
from antehoc.evaluation.intervals import Interval, Lead
from antehoc.training.operating import OperatingPoint

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Evaluation:
    """How a model does on labelled images. Shares are fractions of 1; what does not apply is None."""

    images: int
    accuracy: float
    balanced_accuracy: float
    reference_accuracy: float  # the black box on the same backbone
    faithfulness: float  # the accuracy of the concepts alone
    fidelity: float  # how often the concepts and the reference head agree
    intervention_accuracy: float  # after zeroing the concepts above omega
    random_intervention_accuracy: float  # after zeroing as many at random
    omega: float
    explanation_error: float | None  # L2 distance between concepts and annotations
    attribute_f1: float | None
    given_evidence_share: float | None
    discovered_evidence_share: float | None
    concepts: int
    concepts_per_answer: float  # how many carry 95% of the evidence
    calibration_error: float
    unfamiliar_share: float
    deletion_curve: list[float]  # the concepts' accuracy with the 0, 1, 2, ... largest contributions removed
    random_deletion_curve: list[float]  # the same, with the answer's concepts removed in random order
    correction_curve: (
        list[float] | None
    )  # accuracy with 0, 1, 2, ... attributes corrected, most uncertain first
    class_accuracy: dict[str, float]
    confusion: list[tuple[str, str, int]]  # true class, answer, count; empty cells are left out
    findings: list[Finding]  # the audit, most urgent first
    notes: list[Note]  # the images that were left out
    reference_balanced_accuracy: float | None = None
    auc: float | None = None  # with two classes, or of the normal class against all others
    uneven: bool = False  # whether plain accuracy misleads, since classes differ in size
    by: dict[str, ColumnFigures] = field(default_factory=dict)  # by columns of the table
    f1_by_attribute: dict[str, float] = field(default_factory=dict)
    mean_average_precision: float | None = None  # with several labels an image
    reference_mean_average_precision: float | None = None
    intervals: dict[str, Interval] = field(default_factory=dict)  # at 95%, by figure
    leads: dict[str, Lead] = field(default_factory=dict)  # over the reference head, by figure
    by_class: list[ClassFigures] = field(default_factory=list)
    operating_points: list[OperatingPoint] = field(default_factory=list)

    @property
    def headline(self) -> str:
        """The figure to judge by. Where classes are uneven, plain accuracy can be high with one given up."""
        if self.mean_average_precision is not None:
            return "mean_average_precision"
        return "balanced_accuracy" if self.uneven and self.confusion else "accuracy"

    @property
    def is_on_training_images(self) -> bool:
        return any(SEEN in note.message for note in self.notes)

    @property
    def weakest_class(self) -> str:
        return min(self.class_accuracy, key=self.class_accuracy.__getitem__, default="")

    def __getitem__(self, metric: str) -> Any:
        return self.to_dict()[metric]

    def to_dict(self) -> dict[str, Any]:
        """The object that `antehoc evaluate --json` prints."""
        return asdict(self) | {"weakest_class": self.weakest_class}

    def figures(self) -> dict[str, float]:
        """The metrics that are single numbers and apply."""
        return {name: value for name, value in vars(self).items() if type(value) in (int, float)}

    def to_frame(self) -> "pd.DataFrame":
        """`figures` as a table."""
        import pandas as pd

        return pd.Series(self.figures(), name="value", dtype=object).to_frame()

    def _repr_html_(self) -> str:
        return self.to_frame().to_html(float_format="{:.3f}".format)
