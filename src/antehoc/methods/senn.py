"""Self-explaining neural networks: the concepts' weights depend on the image."""

from copy import deepcopy
from typing import ClassVar

import torch
from torch import Tensor, nn

from antehoc.methods.interface import Layout, Method
from antehoc.model.classifiers import ConceptClassifier
from antehoc.model.encoders import PooledEncoder
from antehoc.model.network import ConceptOutput, Heads, Network
from antehoc.training.objective import ForwardPass

RELEVANCE_WIDTH = 256


class RelevanceNetwork(ConceptClassifier):
    """SENN's theta. Where backbones learn it has one of its own; a frozen one would only be a copy."""

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.concepts = layout.concepts
        self.backbone = None if layout.frozen else deepcopy(layout.backbone)
        self.hidden = nn.Sequential(nn.Linear(layout.backbone.width, RELEVANCE_WIDTH), nn.Softplus())
        self.output = nn.Linear(RELEVANCE_WIDTH, layout.classes * layout.concepts)
        self.register_buffer("bias", torch.zeros(layout.classes))

    def forward(self, activations: Tensor, pooled: Tensor) -> tuple[Tensor, Tensor]:
        weights = self.output(self.hidden(pooled)).unflatten(1, (len(self.bias), -1))
        return (weights * activations[:, None]).sum(2), weights

    def sharpen(self, factor: float) -> None:
        self.output.weight.data *= factor
        self.output.bias.data *= factor


class Senn(Method):
    name = "senn"
    description = "A self-explaining network (Alvarez-Melis and Jaakkola, 2018): each image has its weights."
    reconstructs = True
    differentiates_twice = True
    why_no_bans = "its weights come from a network that sees the whole image, whatever is banned"
    # The penalty is then on standardised features, not pixels. Chosen on folds of birds and cells.
    frozen_emphasis: ClassVar = {"stability": 100.0}

    def heads(self, layout: Layout) -> Heads:
        encoder = PooledEncoder(layout.backbone.width, layout.concepts, layout.concept_groups)
        return encoder, RelevanceNetwork(layout)

    def own_losses(self, net: Network, forward: ForwardPass) -> dict[str, Tensor]:
        if not (forward.training and torch.is_grad_enabled()):
            return {}
        return {"stability": stability_loss(forward.output, forward.inputs)}


def stability_loss(output: ConceptOutput, inputs: Tensor) -> Tensor:
    """SENN's penalty: the squared norm of grad f - theta' grad h, with respect to `inputs`.

    By the product rule that difference is h' grad theta. Random signs over the classes estimate its norm
    in one backward pass instead of one a class.
    """
    logits = (output.weights * output.activations.detach()[:, None]).sum(2)
    signs = torch.randint_like(logits, 2) * 2 - 1
    (gradient,) = torch.autograd.grad(logits, inputs, signs, create_graph=True)
    return gradient.square().flatten(1).sum(1).mean() / logits.shape[1]
