"""What a model is asked: its targets, its loss, its answer, and how sure it may be of that."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from antehoc.system.arrays import Floats

Logits = TypeVar("Logits", Tensor, NDArray[Any])  # with the classes last

CALIBRATION_FACTORS = torch.logspace(-0.7, 0.7, 57).tolist()  # a fifth to five times
UNEVEN = 1.5  # times the images of the smallest class, in the largest
RARITY_SHARES = (0.0, 0.25, 0.5, 0.75, 1.0, 1.5)  # of a class's rarity, that calibration may add to its logit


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

    @classmethod
    def of(cls, classes: Sequence[str], normal: str | None, *, both_sides: bool) -> Self:
        return cls(classes.index(normal) if normal else None, both_sides)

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
        return np.logaddexp.reduce(np.delete(logits, label, 1), 1)

    def log_odds(self, logits: Floats, label: int) -> Floats:
        return logits[:, label] - self.to_beat(logits, label)

    def decide(self, logits: Logits) -> Logits:
        """The answers, as class numbers."""
        return logits.argmax(-1)

    def rivals(self, logits: Tensor) -> Tensor:
        """The class that each answer is explained against, or -1. A normal one has no reasons of its own."""
        answers = self.decide(logits)
        is_answer = torch.arange(logits.shape[-1], device=logits.device) == answers[..., None]
        next_best = self.decide(logits.masked_fill(is_answer, -torch.inf))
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


def is_uneven(class_sizes: Sequence[int]) -> bool:
    present = [size for size in class_sizes if size]
    return max(present, default=0) > UNEVEN * min(present, default=0)
