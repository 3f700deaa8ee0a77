"""The terms of the objective, each on its own."""

import torch
from torch import Tensor
from torch.nn import functional

from antehoc.model.network import ConceptOutput

LABEL_SMOOTHING = 0.05
ANNOTATION_DOUBT = 0.1
FIDELITY_TEMPERATURE = 2.0


def classification_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy with the labels (L_C in the paper)."""
    return functional.cross_entropy(logits, labels, label_smoothing=LABEL_SMOOTHING)


def fidelity_loss(concept_logits: Tensor, reference_logits: Tensor) -> Tensor:
    """How far the concepts' verdict is from the reference head's (L_F): a softened KL divergence."""
    ours, theirs = (
        (logits / FIDELITY_TEMPERATURE).log_softmax(1) for logits in (concept_logits, reference_logits)
    )
    return FIDELITY_TEMPERATURE**2 * (theirs.exp() * (theirs - ours)).sum(1).mean()


def reconstruction_loss(decoded: Tensor, images: Tensor) -> Tensor:
    """The mean squared error of the decoder (L_R)."""
    return functional.mse_loss(decoded.float(), images.float())


def attribute_loss(activations: Tensor, attributes: Tensor, chance: Tensor) -> Tensor:
    """Cross-entropy between the given concepts and those annotations that are known (L_E).

    Annotators disagree, so each annotation is drawn a little toward its `chance` level.
    """
    known = ~attributes.isnan()
    given = activations[:, : attributes.shape[1]] * (1 - 2e-6) + 1e-6
    truth = attributes.nan_to_num().to(
        given.dtype
    )  # before the loss: afterwards NaN would reach the gradient
    truth = truth + ANNOTATION_DOUBT * (chance - truth)
    errors = -(truth * given.log() + (1 - truth) * (1 - given).log())
    return (errors * known).sum() / known.sum().clamp(min=1)


def rotation_loss(rotation_logits: Tensor, turns: Tensor) -> Tensor:
    """Cross-entropy with the number of quarter turns (L_SS)."""
    return functional.cross_entropy(rotation_logits.float(), turns)


def stability_loss(output: ConceptOutput, inputs: Tensor) -> Tensor:
    """SENN's penalty: the squared norm of grad f - theta' grad h, with respect to `inputs`.

    By the product rule that difference is h' grad theta. Random signs over the classes estimate its norm
    in one backward pass instead of one a class.
    """
    logits = (output.weights * output.activations.detach()[:, None]).sum(2)
    signs = torch.randint_like(logits, 2) * 2 - 1
    (gradient,) = torch.autograd.grad(logits, inputs, signs, create_graph=True)
    return gradient.square().flatten(1).sum(1).mean() / logits.shape[1]


def anchoring_loss(directions: Tensor, anchors: Tensor) -> Tensor:
    """How far part concepts have moved from the real patches that they began as."""
    return (1 - (directions * anchors).sum(1)).sum() / max(len(anchors), 1)
