"""One answer, taken apart into its concepts."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
import xxhash
from numpy.typing import NDArray

from antehoc.concepts.bank import Concepts
from antehoc.errors import AntehocError, unknown
from antehoc.explanation.subject import Subject
from antehoc.features.geometry import peak_positions
from antehoc.system.arrays import Floats
from antehoc.tasks import Task

ROUNDING = 0.015  # lets three values of 0.33 pass for a whole


@dataclass(frozen=True)
class Evidence:
    """One term of the sum: `contribution = activation * weight`."""

    id: str
    name: str
    activation: float
    weight: float
    contribution: float
    peak: tuple[float, float]  # in pixels of the original, upright image
    heat: Floats = field(repr=False, compare=False)  # (rows, columns) over the whole image, from 0 to 1


@dataclass(frozen=True, repr=False, eq=False)
class Breakdown:
    """The sum behind an answer: `bias` plus the contributions of `concepts` equals `logit`."""

    image: str
    pixels: NDArray[np.uint8]  # (height, width, 3): what the model saw, the whole image resized
    original_size: tuple[int, int]  # width and height
    classes: tuple[str, ...]
    known_concepts: Concepts
    activations: Floats  # (concepts,), from 0 to 1
    maps: Floats  # (concepts, rows, columns), from 0 to 1
    weights: Floats  # (classes, concepts)
    biases: Floats  # (classes,)
    concept_groups: tuple[int, ...] = ()  # equal for the first concepts that are values of one attribute
    reference_logits: Floats | None = None  # only where the answer does not come from the concepts
    unfamiliar: bool = False
    chosen_rival: str | None = None
    task: Task = field(default_factory=Task)
    subject: Subject | None = None  # for a model that sees nothing else
    familiarity: float = 1.0
    chosen_label: str | None = None  # where an image may have several: the one that is explained

    @cached_property
    def concept_logits(self) -> Floats:
        """The concept classifier's score for every class."""
        return self.weights @ self.activations.astype(np.float64) + self.biases

    @cached_property
    def probabilities(self) -> Floats:
        """The answer's probability for every class."""
        return self.task.probabilities(self._logits)

    @property
    def label(self) -> str:
        """The answer; or where there may be several, the label that is explained, even if it is not found."""
        return self.classes[self._answer]

    @cached_property
    def labels(self) -> list[str]:
        """All that are found, the likeliest first."""
        found = np.flatnonzero(self.task.found(torch.tensor(self._logits)))
        return [self.classes[label] for label in sorted(found, key=lambda label: -self._logits[label])]

    def of(self, label: str) -> Self:
        """The sum of another label, where an image may have several."""
        if label not in self.classes:
            raise unknown("class", label, self.classes)
        if not self.task.several:
            raise AntehocError("This model gives one label an image. Set another against it, with versus.")
        return replace(self, chosen_label=label)

    def each(self) -> list[Self]:
        """One for each label that is found, or else this one."""
        return [self.of(label) for label in self.labels] if self.task.several and self.labels else [self]

    @property
    def probability(self) -> float:
        """The probability of `label`."""
        return float(self.probabilities[self._answer])

    @property
    def concept_label(self) -> str:
        """The class that the concepts point to: `label`, unless the reference head answers."""
        return self.label if self.task.several else self.classes[self.task.decide(self.concept_logits).item()]

    @cached_property
    def against(self) -> str | None:
        """The class over which the lead is explained, in place of the answer's own score."""
        rival = int(self.task.rivals(torch.tensor(self._logits)))
        return self.chosen_rival or (None if rival < 0 else self.classes[rival])

    @property
    def shortfall(self) -> float | None:
        """Where the answer is the normal class: by how much the evidence for `against` fell short."""
        return self.logit if self._answer == self.task.normal and self.against != self.label else None

    @property
    def remark(self) -> str | None:
        """The `caveat`, or else the `shortfall` in words."""
        if not self.caveat and self.label not in self.labels:
            others = "" if self.labels else ", and neither is any other label"
            return f"{self.label} is not found{others}. Its evidence fell short by {-self.logit:.2f}."
        if self.caveat or self.shortfall is None:
            return self.caveat
        missing = f"That for {self.against} fell short by {self.shortfall:.2f}."
        return f"{self.label} is the absence of evidence. {missing}"

    @property
    def caveat(self) -> str | None:
        """What a reader must know before trusting this explanation."""
        if self.concept_label != self.label:
            return (
                f"The concepts disagree with the answer: they point to {self.concept_label}, "
                f"while the reference head answers {self.label}."
            )
        if self.subject is not None and not self.subject.found:
            return "No subject was found in this image. The answer rests on the place that is most like one."
        return "This image is unfamiliar: it is unlike the training images." if self.unfamiliar else None

    @property
    def logit(self) -> float:
        """The concept classifier's score for `label`, less that for `against` if it is set."""
        return float(self._of_answer(self.concept_logits))

    @property
    def bias(self) -> float:
        """The part of `logit` that no concept gives."""
        return float(self._of_answer(self.biases))

    @cached_property
    def concepts(self) -> list[Evidence]:
        """The concepts that have a weight in this answer, largest contribution first."""
        weights = self._of_answer(self.weights).astype(np.float64)
        contributions = weights * self.activations
        used = np.flatnonzero(weights)
        used = used[np.argsort(-contributions[used], kind="stable")]
        peaks = (peak_positions(self.maps[used]) * self.original_size).round(1).tolist()
        return [
            Evidence(
                id=self.known_concepts[index].id,
                name=self.known_concepts[index].title,
                activation=float(self.activations[index]),
                weight=float(weights[index]),
                contribution=float(contributions[index]),
                peak=(x, y),
                heat=self.maps[index],
            )
            for index, (x, y) in zip(used.tolist(), peaks, strict=True)
        ]

    def intervene(self, values: Mapping[str, float]) -> Self:
        """The concepts' answer if the named concepts (ids or names) had these activations.

        The other values of a categorical attribute share what is left of 1.
        """
        if not values:
            return self
        activations = self.activations.astype(np.float64)
        fixed = np.zeros(len(activations), dtype=bool)
        for concept, value in values.items():
            if not 0 <= value <= 1:
                raise AntehocError(f"{concept}={value} is out of range: an activation lies from 0 to 1.")
            place = self.known_concepts.position(concept)
            activations[place], fixed[place] = value, True
        for group in set(self.concept_groups):
            members = np.flatnonzero(np.equal(self.concept_groups, group))
            if len(members) > 1 and fixed[members].any():
                self._share_remainder(activations, members[fixed[members]], members[~fixed[members]])
        return replace(self, activations=activations, reference_logits=None)

    def versus(self, other: str) -> Self:
        """Why `label` and not `other`: weights, bias and logit become differences between the two."""
        if other not in self.classes:
            raise unknown("class", other, self.classes)
        return replace(self, chosen_rival=other)

    @property
    def pixel_hash(self) -> str:
        """A hash of what the model saw, by which a plot tells which image it is of."""
        return xxhash.xxh3_64_hexdigest(self.pixels.tobytes())

    def _share_remainder(self, activations: Floats, fixed: NDArray[np.intp], free: NDArray[np.intp]) -> None:
        remainder = 1 - activations[fixed].sum()
        if remainder < -ROUNDING or (remainder > ROUNDING and not len(free)):
            names = " and ".join(self.known_concepts[place].id for place in fixed)
            raise AntehocError(
                f"{names} are values of one attribute, and must add up to 1, not {1 - remainder:g}."
            )
        shares = activations[free] + 1e-12
        activations[free] = max(remainder, 0) * shares / shares.sum()

    @property
    def _logits(self) -> Floats:
        return self.concept_logits if self.reference_logits is None else self.reference_logits

    @cached_property
    def _answer(self) -> int:
        return (
            self.classes.index(self.chosen_label)
            if self.chosen_label
            else self.task.decide(self._logits).item()
        )

    def _of_answer(self, per_class: Floats) -> Floats:
        own = per_class[self._answer]
        return own if self.against is None else own - per_class[self.classes.index(self.against)]
