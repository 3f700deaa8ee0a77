"""From concepts to classes (s in the paper). Each gives the weights of a plain sum."""

import torch
from torch import Tensor, nn

from antehoc.features.backbone import Backbone

RELEVANCE_WIDTH = 256


class LinearClassifier(nn.Module):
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

    def forward(self) -> Tensor:
        """The weights in force, (classes, concepts)."""
        return (self.weight if self.signed else self.weight.abs()) * self.allowed

    def sharpen(self, factor: float) -> None:
        """Multiply every logit by `factor`."""
        self.weight.data *= factor
        self.bias.data *= factor


class RelevanceNetwork(nn.Module):
    """SENN's theta: weights that depend on the image (Alvarez-Melis and Jaakkola, 2018).

    Where backbones learn, it has one of its own; a frozen one would only be a copy, and is shared.
    """

    bias: Tensor

    def __init__(self, width: int, concepts: int, classes: int, backbone: Backbone | None) -> None:
        super().__init__()
        self.backbone = backbone
        self.hidden = nn.Sequential(nn.Linear(width, RELEVANCE_WIDTH), nn.Softplus())
        self.output = nn.Linear(RELEVANCE_WIDTH, classes * concepts)
        self.register_buffer("bias", torch.zeros(classes))

    def forward(self, pooled: Tensor) -> Tensor:
        """(images, classes, concepts)."""
        return self.output(self.hidden(pooled)).unflatten(1, (len(self.bias), -1))

    def sharpen(self, factor: float) -> None:
        """Multiply every logit by `factor`."""
        self.output.weight.data *= factor
        self.output.bias.data *= factor
