"""Which concepts are worth a trial: those on a mark, off the subject, or at the edge."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from antehoc.concepts.audit.finding import Kind
from antehoc.concepts.audit.stamps import sameness
from antehoc.concepts.audit.survey import Survey
from antehoc.concepts.concept import Concept
from antehoc.concepts.statistics import STRONGEST
from antehoc.system.arrays import Floats

STAMP = 0.03  # the share of a crop that must return pixel for pixel
# The shares of a concept's map, in its strongest images. Chosen on birds, flowers, cells and solar cells.
ON_MARK = 0.5
OFF_SUBJECT = 0.33  # a concept of a perch or a wire also takes in the feet
AT_EDGE = 0.7  # chance gives about 0.4
JUDGED_IMAGES = 10
USED = 0.05  # of a class's evidence


class Suspect(NamedTuple):
    """One thing, which may be several concepts."""

    kind: Kind
    columns: tuple[int, ...]  # of the concepts
    label: int  # the class that relies on it most
    share: float  # of that class's evidence
    cause: str


def suspects(concepts: Sequence[Concept], shares: Floats, found: Survey) -> list[Suspect]:
    """Marks first, then by the evidence that they give. `shares` is (classes, concepts)."""
    marks, others = defaultdict(list), []
    for column, concept in enumerate(concepts):
        label, share = int(shares[:, column].argmax()), float(shares[:, column].max())
        strength = found.activations[:, column] * found.answers[:, label]
        rows = np.argsort(-strength, kind="stable")[: min(JUDGED_IMAGES, np.count_nonzero(strength))]
        if share == 0 or not len(rows):
            continue
        # A person has said what a given or taught concept is.
        is_open = concept.kind == "discovered"
        on_mark, off_subject, at_edge = (
            each[rows, column].mean() for each in (found.on_mark, found.off_subject, found.at_edge)
        )
        repeats = sameness(concept.examples[:STRONGEST]) >= STAMP
        if repeats or (is_open and on_mark >= ON_MARK):
            marks[label].append((repeats, share, column))
        elif share < USED or not is_open:
            continue
        elif at_edge >= AT_EDGE and (found.finder is None or off_subject >= OFF_SUBJECT):
            cause = f"{at_edge:.0%} of it lies at the very edge of the image."
            others.append(Suspect("border", (column,), label, share, cause))
        elif off_subject >= OFF_SUBJECT:
            cause = f"{off_subject:.0%} of it lies off the subject."
            others.append(Suspect("background", (column,), label, share, cause))
    stamps = [_as_one_mark(label, sorted(pieces, reverse=True)) for label, pieces in marks.items()]
    return [*sorted(stamps, key=lambda each: -each.share), *sorted(others, key=lambda each: -each.share)]


def _as_one_mark(label: int, pieces: Sequence[tuple[bool, float, int]]) -> Suspect:
    """A stamp's letters and its corner are unlike as patches, yet one thing."""
    repeats, shares, columns = zip(*pieces, strict=True)
    cause = "It looks drawn or printed onto the images, as a stamp, logo or label would."
    if any(repeats):
        cause = (
            "The same mark returns, pixel for pixel, in different images, as a stamp, logo or label would."
        )
    return Suspect("stamp", columns, label, sum(shares), cause)
