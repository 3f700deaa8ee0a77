"""What a model is asked: its targets, its loss, its answer, and how sure it may be of that."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from antehoc.config import Settings
from antehoc.system.arrays import Floats

Logits = TypeVar("Logits", Tensor, NDArray[Any])  # with the classes last

CALIBRATION_FACTORS = torch.logspace(-0.7, 0.7, 57).tolist()  # a fifth to five times
UNEVEN = 1.5  # times the images of the smallest class, in the largest
RARITY_SHARES = (0.0, 0.25, 0.5, 0.75, 1.0, 1.5)  # of a class's rarity, that calibration may add to its logit
OFFSET_PRIOR = 2.0  # how firmly each label's offset is drawn to their mean, in images' worth
NEWTON_STEPS = 12


class Calibration(NamedTuple):
    """Logits become `factor * logits + offsets`."""

    factor: float = 1.0
    offsets: Tensor | float = 0.0
    loss: float = 0.0


@dataclass(frozen=True)
class Task:
    """One label an image, with every class counting alike, however rare.

    Training, metrics, explanations and the ONNX file all ask this class.
    """

    normal: int | None = None  # the class that is the absence of evidence
    both_sides: bool = False  # whether every answer is explained by its lead over the next class

    several: ClassVar[bool] = False

    @staticmethod
    def of(classes: Sequence[str], settings: Settings, *, both_sides: bool) -> "Task":
        if settings.several_labels:
            return SeveralLabels()
        return Task(classes.index(settings.normal) if settings.normal else None, both_sides)

    def first_labels(self, labels: Tensor) -> Tensor:
        """One class for each image, by which to draw samples."""
        return labels

    def any_of(self, labels: Tensor, by_class: Tensor) -> Tensor:
        """For each image, what is true in the (classes, things) rows of any class of its own."""
        return by_class[labels]

    def centred(self, logits: Tensor) -> Tensor:
        """Without what makes no difference to the probabilities."""
        return logits - logits.mean(-1, keepdim=True)

    def first_bias(self, targets: Tensor) -> Tensor:
        """That of a model that knows nothing yet."""
        return targets.new_zeros(targets.shape[1])

    def targets(self, labels: Tensor, classes: int) -> Tensor:
        """The probabilities that the labels stand for, (images, classes)."""
        return functional.one_hot(labels, classes).float()

    def image_weights(self, labels: Tensor, emphasis: Tensor | None = None) -> Tensor:
        """Weights with a mean of 1 that give each class the same total, shared out by `emphasis`."""
        shares = torch.ones_like(labels) if emphasis is None else emphasis
        totals = shares.new_zeros(len(labels.bincount())).index_add(0, labels, shares)
        return len(labels) / totals.count_nonzero() * shares / totals[labels]

    def rarity(self, labels: Tensor, classes: int) -> Tensor | None:
        """The log of how many times fewer images each class has than the largest; None if they are even."""
        counts = labels.bincount(minlength=classes)
        if not is_uneven(counts.tolist()):
            return None
        return torch.where(counts > 0, counts.max() / counts, 1).log()

    def epoch_order(self, labels: Tensor, rng: np.random.Generator, emphasis: Tensor | None = None) -> Tensor:
        """As many rows as there are images, shuffled, with rare classes repeated and common ones thinned."""
        order = rng.permutation(len(labels))
        weights = self.image_weights(labels, emphasis).cpu().double().numpy()[order]
        if np.allclose(weights, 1):
            return torch.from_numpy(order)
        evenly_spaced = (np.arange(len(order)) + rng.random()) * weights.mean()
        return torch.from_numpy(rng.permutation(order[np.searchsorted(weights.cumsum(), evenly_spaced)]))

    def losses(self, logits: Tensor, labels: Tensor, smoothing: float = 0.0) -> Tensor:
        """One for each image."""
        return functional.cross_entropy(logits, labels, label_smoothing=smoothing, reduction="none")

    def divergence(self, logits: Tensor, teacher_logits: Tensor) -> Tensor:
        """The mean KL divergence from a teacher's probabilities."""
        ours, theirs = logits.log_softmax(1), teacher_logits.log_softmax(1)
        return (theirs.exp() * (theirs - ours)).sum(1).mean()

    def probabilities(self, logits: Logits) -> Logits:
        if isinstance(logits, Tensor):
            return logits.softmax(-1)
        return torch.tensor(logits, dtype=torch.float64).softmax(-1).numpy()

    def to_beat(self, logits: Floats, label: int) -> Floats:
        """For (images, classes) logits, the value at which one class would have a probability of a half."""
        return torch.tensor(np.delete(logits, label, 1)).logsumexp(1).numpy()

    def log_odds(self, logits: Floats, label: int) -> Floats:
        return logits[:, label] - self.to_beat(logits, label)

    def decide(self, logits: Logits) -> Logits:
        """The likeliest class of each image, by its number."""
        return logits.argmax(-1)

    def found(self, logits: Tensor) -> Tensor:
        """The answers, as a truth value for each class."""
        return torch.arange(logits.shape[-1], device=logits.device) == self.decide(logits)[..., None]

    def agree(self, logits: Tensor, targets: Tensor) -> Tensor:
        """Whether each answer is the one that `targets` stands for."""
        return (self.found(logits) == (targets > 0.5)).all(-1)

    def margins(self, logits: Tensor, label: int) -> Tensor:
        """By how much a class's logit may fall before it is no longer the answer."""
        return logits[:, label] - logits.index_fill(1, torch.tensor(label), -torch.inf).amax(1)

    def clearance(self, logits: Tensor) -> Tensor:
        """By how much one logit may move before an image's answer changes."""
        first, second = logits.topk(2).values.T
        return first - second

    def rivals(self, logits: Tensor) -> Tensor:
        """The class that each answer is explained against, or -1. A normal one has no reasons of its own."""
        answers = self.decide(logits)
        next_best = self.decide(logits.masked_fill(self.found(logits), -torch.inf))
        if self.both_sides:
            return next_best
        return torch.where(answers == (-1 if self.normal is None else self.normal), next_best, -1)

    def calibrate(
        self, logits: Tensor, labels: Tensor, rarity: Tensor | None = None, emphasis: Tensor | None = None
    ) -> Calibration:
        """What fits held-out labels best. With the training images' `rarity`, rare classes may get a lift.

        They need one, since a model learns their few images by heart, and finds new ones less like them.
        """
        if not len(labels):
            return Calibration()
        weights = self.image_weights(labels, emphasis)
        # One imagined mistake keeps a flawless validation set from asking for certainty.
        smoothing = 1 / (len(labels) + 2)
        lifts = [0.0] if rarity is None else [share * rarity for share in RARITY_SHARES]
        trials = []
        for factor, offsets in product(CALIBRATION_FACTORS, lifts):
            losses = self.losses(logits.detach() * factor + offsets, labels, smoothing)
            trials.append(Calibration(factor, offsets, (weights * losses).mean().item()))
        return min(trials, key=lambda trial: trial.loss)


@dataclass(frozen=True)
class SeveralLabels(Task):
    """A yes or no for each label. Labels are (images, classes), of 0 and 1."""

    several: ClassVar[bool] = True

    def first_labels(self, labels: Tensor) -> Tensor:
        return (labels / labels.sum(0).clamp(min=1)).argmax(1)

    def any_of(self, labels: Tensor, by_class: Tensor) -> Tensor:
        return labels @ by_class.float() > 0

    def centred(self, logits: Tensor) -> Tensor:
        return logits

    def first_bias(self, targets: Tensor) -> Tensor:
        return targets.mean(0).logit(1e-4)

    def targets(self, labels: Tensor, classes: int) -> Tensor:
        return labels

    def image_weights(self, labels: Tensor, emphasis: Tensor | None = None) -> Tensor:
        return labels.new_ones(len(labels))

    def rarity(self, labels: Tensor, classes: int) -> None:
        return None

    def losses(self, logits: Tensor, labels: Tensor, smoothing: float = 0.0) -> Tensor:
        targets = labels * (1 - smoothing) + smoothing / labels.shape[1]
        return functional.binary_cross_entropy_with_logits(logits, targets, reduction="none").sum(1)

    def divergence(self, logits: Tensor, teacher_logits: Tensor) -> Tensor:
        targets = teacher_logits.sigmoid()
        return (self.losses(logits, targets) - self.losses(teacher_logits, targets)).mean()

    def probabilities(self, logits: Logits) -> Logits:
        if isinstance(logits, Tensor):
            return logits.sigmoid()
        return torch.tensor(logits, dtype=torch.float64).sigmoid().numpy()

    def to_beat(self, logits: Floats, label: int) -> Floats:
        return np.zeros(len(logits), logits.dtype)

    def found(self, logits: Tensor) -> Tensor:
        return logits > 0

    def margins(self, logits: Tensor, label: int) -> Tensor:
        return logits[:, label]

    def clearance(self, logits: Tensor) -> Tensor:
        return logits.abs().amin(1)

    def rivals(self, logits: Tensor) -> Tensor:
        return torch.full_like(self.decide(logits), -1)

    def calibrate(
        self, logits: Tensor, labels: Tensor, rarity: Tensor | None = None, emphasis: Tensor | None = None
    ) -> Calibration:
        """One factor, and for each label an offset that is its own as far as its images can tell."""
        if not len(labels):
            return Calibration()
        logits, smoothing = logits.detach(), 1 / (len(labels) + 2)
        trials = []
        for factor in CALIBRATION_FACTORS[::2]:
            offsets = logits.new_zeros(logits.shape[1])
            for _ in range(NEWTON_STEPS):
                chances = (logits * factor + offsets).sigmoid()
                slope = (chances - labels).sum(0) + OFFSET_PRIOR * (offsets - offsets.mean())
                offsets = offsets - (slope / ((chances * (1 - chances)).sum(0) + OFFSET_PRIOR)).clamp(-1, 1)
            losses = self.losses(logits * factor + offsets, labels, smoothing)
            trials.append(Calibration(factor, offsets, losses.mean().item()))
        return min(trials, key=lambda trial: trial.loss)


def is_uneven(class_sizes: Sequence[int]) -> bool:
    present = [size for size in class_sizes if size]
    return max(present, default=0) > UNEVEN * min(present, default=0)
