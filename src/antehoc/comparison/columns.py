"""The columns of a comparison, each declared once: its name, its format and what it means."""

from typing import NamedTuple


class Figure(NamedTuple):
    """A column's value over the seeds."""

    mean: float
    spread: float | None  # the sample standard deviation; one value has none


class Column(NamedTuple):
    key: str
    title: str
    unit: str
    digits: int
    note: str
    short: str = ""  # its heading in the terminal, which shows only the columns that have one

    def number(self, value: float) -> str:
        return f"{value * UNIT_SCALES.get(self.unit, 1):.{self.digits}f}"

    def cell(self, figure: Figure | None) -> str:
        if figure is None:
            return "-"
        return " ± ".join(self.number(value) for value in figure if value is not None)


UNIT_SCALES = {"%": 100, "millions": 1e-6, "ms": 1e3}

ANSWERS = (
    Column("accuracy", "Accuracy", "%", 1, "How many test images the model answers correctly.", "accuracy"),
    Column(
        "faithfulness",
        "Faithfulness",
        "%",
        1,
        "The accuracy of the concepts alone. Only sarkar answers by another head, so only there can it "
        "differ from accuracy.",
        "faithfulness",
    ),
    Column(
        "fidelity",
        "Fidelity",
        "%",
        1,
        "How often the concepts agree with the reference head, the plain classifier on the same features. "
        "For sarkar, that is how often the explanation is about the answer given; parts and random learn "
        "from that head. It does not apply to cbm and senn, as in the paper: they neither answer by it nor "
        "learn from it.",
        "fidelity",
    ),
    Column(
        "reference_accuracy",
        "Reference head",
        "%",
        1,
        "The accuracy of that plain classifier, on this row's own backbone and training images.",
    ),
    Column(
        "intervention_accuracy",
        "After intervention",
        "%",
        1,
        "The accuracy of the concepts once those above 0.5 are set to 0. Lower means that the answers rest "
        "on the concepts shown as present.",
        "intervened",
    ),
    Column(
        "random_intervention_accuracy",
        "After a random one",
        "%",
        1,
        "The same, with as many concepts set to 0 at random. An intervention says something only as far as "
        "it falls below this.",
    ),
)
CONCEPTS = (
    Column(
        "concepts",
        "Concepts",
        "",
        0,
        "How many the model has. parts and random drop those that no class uses.",
        "concepts",
    ),
    Column(
        "concepts_per_answer",
        "Concepts per answer",
        "",
        1,
        "How many concepts carry 95% of the evidence for an answer: the length of the explanation.",
        "per answer",
    ),
    Column(
        "stability",
        "Stability",
        "",
        2,
        "Whether another seed finds the same concepts: the mean correlation of two seeds' test activations, "
        "with concepts matched one to one, over all pairs of seeds. 1 is identical. It needs two seeds.",
        "stability",
    ),
    Column(
        "explanation_error",
        "Explanation error",
        "",
        2,
        "The L2 distance between an image's concepts and its annotated attributes; lower is closer. Where a "
        "row was trained without them, each attribute is paired with the concept that suits it best on the "
        "test images.",
    ),
    Column(
        "attribute_f1",
        "Attribute F1",
        "",
        3,
        "How well the given attributes are recognised, as mean macro-F1. Only rows trained on them have it.",
    ),
)
COSTS = (
    Column("parameters", "Parameters stored", "millions", 2, "Those of the saved model, backbone included."),
    Column(
        "training_parameters",
        "Parameters in training",
        "millions",
        2,
        "The same, with the decoder and the rotation head, which are dropped afterwards.",
    ),
    Column(
        "training_seconds",
        "Training time",
        "s",
        1,
        "Fitting the model, without reading the data or writing the report. A pretrained backbone's features "
        "are cached before the first row, so that no row is charged for extracting them.",
    ),
    Column(
        "epoch_seconds",
        "An epoch",
        "s",
        2,
        "The median time of an epoch, with its validation. On a frozen backbone only the heads learn.",
    ),
    Column(
        "inference_seconds",
        "An image",
        "ms",
        2,
        "From pixels to the answer, backbone included and cache unused: the median over a few batches.",
    ),
)
GROUPS = {"Answers": ANSWERS, "Concepts": CONCEPTS, "Cost": COSTS}
COLUMNS = (*ANSWERS, *CONCEPTS, *COSTS)
