"""From concepts to classes (s in the paper)."""

import torch
from torch import Tensor, nn


class ConceptClassifier(nn.Module):
    """Gives each class a plain sum: its bias, plus its weights times the activations."""

    bias: Tensor
    concepts: int

    def forward(self, activations: Tensor, pooled: Tensor) -> tuple[Tensor, Tensor]:
        """The logits, and the weights as in `ConceptOutput`."""
        raise NotImplementedError

    def shared_weights(self) -> Tensor | None:
        """(classes, concepts), unless each image has its own."""
        return None

    def sharpen(self, factor: float) -> None:
        """Multiply every logit by `factor`."""
        raise NotImplementedError


class LinearClassifier(ConceptClassifier):
    """One weight for each allowed pair of class and concept."""

    allowed: Tensor

    def __init__(self, concepts: int, classes: int, *, signed: bool) -> None:
        super().__init__()
        self.signed = signed
        weight = (2 * torch.rand(classes, concepts) - 1) / max(concepts, 1) ** 0.5
        self.set_weights(weight if signed else weight.abs(), torch.ones(classes, concepts, dtype=torch.bool))
        self.bias = nn.Parameter(torch.zeros(classes))

    def set_weights(self, weight: Tensor, allowed: Tensor) -> None:
        self.weight = nn.Parameter(weight * allowed)
        self.register_buffer("allowed", allowed)
        self.concepts = allowed.shape[1]

    def forward(self, activations: Tensor, pooled: Tensor | None = None) -> tuple[Tensor, Tensor]:
        weights = self.shared_weights()
        return activations @ weights.T + self.bias, weights[None]

    def shared_weights(self) -> Tensor:
        return (self.weight if self.signed else self.weight.abs()) * self.allowed

    def sharpen(self, factor: float) -> None:
        self.weight.data *= factor
        self.bias.data *= factor
