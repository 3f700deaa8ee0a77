"""What a model is asked: its targets, its loss, its answer, and how sure it may be of that."""

from typing import Any, NamedTuple, TypeVar

import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

Logits = TypeVar("Logits", Tensor, NDArray[Any])  # with the classes last

CALIBRATION_FACTORS = torch.logspace(-0.7, 0.7, 57).tolist()  # a fifth to five times


class Calibration(NamedTuple):
    factor: float  # on the logits
    loss: float  # with that factor


class Task:
    """One label an image. Training, metrics, explanations and the ONNX file all ask this class."""

    def targets(self, labels: Tensor, classes: int) -> Tensor:
        """The probabilities that the labels stand for, (images, classes)."""
        return functional.one_hot(labels, classes).float()

    def loss(self, logits: Tensor, labels: Tensor, smoothing: float = 0.0, reduction: str = "mean") -> Tensor:
        return functional.cross_entropy(logits, labels, label_smoothing=smoothing, reduction=reduction)

    def divergence(self, logits: Tensor, teacher_logits: Tensor) -> Tensor:
        """The mean KL divergence from a teacher's probabilities."""
        ours, theirs = logits.log_softmax(1), teacher_logits.log_softmax(1)
        return (theirs.exp() * (theirs - ours)).sum(1).mean()

    def probabilities(self, logits: Logits) -> Logits:
        if isinstance(logits, Tensor):
            return logits.softmax(-1)
        return torch.tensor(logits, dtype=torch.float64).softmax(-1).numpy()

    def decide(self, logits: Logits) -> Logits:
        """The answers, as class numbers."""
        return logits.argmax(-1)

    def calibrate(self, logits: Tensor, labels: Tensor) -> Calibration:
        """The factor on the logits that fits held-out labels best."""
        if not len(labels):
            return Calibration(1.0, 0.0)
        # One imagined mistake keeps a flawless validation set from asking for certainty.
        smoothing = 1 / (len(labels) + 2)
        trials = [
            Calibration(factor, self.loss(logits * factor, labels, smoothing).item())
            for factor in CALIBRATION_FACTORS
        ]
        return min(trials, key=lambda trial: trial.loss)
