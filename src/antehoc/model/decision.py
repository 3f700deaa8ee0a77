"""From a network's output to its answer, for PyTorch and ONNX alike."""

from typing import NamedTuple

from torch import Tensor

from antehoc.features.backbone import Features
from antehoc.model.network import ConceptOutput, Network


class Decision(NamedTuple):
    """One row an image."""

    answers: Tensor  # the likeliest class
    concept_answers: Tensor
    found: Tensor  # (images, classes): the labels that it gets
    contributions: Tensor  # (images, concepts), to the likeliest class
    familiarity: Tensor


def weights_for(output: ConceptOutput, classes: Tensor) -> Tensor:
    """Each image's weights for one class of its own, (images, concepts)."""
    weights = output.weights.expand(classes.shape[0], -1, -1)
    return weights.gather(1, classes[:, None, None].expand(-1, 1, weights.shape[2]))[:, 0]


def decide(net: Network, output: ConceptOutput, features: Features) -> Decision:
    task, answers = net.task, net.task.decide(output.logits)
    weights = weights_for(output, answers)
    if net.likeness is not None:
        familiarity = net.likeness(features.pooled)
    else:  # a run of format 1 knows only how much of the possible evidence was found
        familiarity = (weights.relu() * output.activations).sum(1) / weights.relu().sum(1).clamp(min=1e-12)
    if features.outline is not None:
        familiarity = familiarity * features.outline.found
    return Decision(
        answers=answers,
        concept_answers=task.decide(output.concept_logits),
        found=task.found(output.logits),
        contributions=weights * output.activations,
        familiarity=familiarity,
    )
