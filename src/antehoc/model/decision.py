"""From a network's output to its answer, for PyTorch and ONNX alike."""

from typing import NamedTuple

import torch
from torch import Tensor

from antehoc.features.geometry import Outline
from antehoc.model.network import ConceptOutput
from antehoc.tasks import Task


class Decision(NamedTuple):
    """One row an image."""

    answers: Tensor
    concept_answers: Tensor
    reference_answers: Tensor
    contributions: Tensor  # (images, concepts), to the answer
    familiarity: Tensor  # the share of the possible evidence for the answer that was found


def weights_for(output: ConceptOutput, classes: Tensor) -> Tensor:
    """Each image's weights for one class of its own, (images, concepts)."""
    weights = output.weights.expand(classes.shape[0], -1, -1)
    return weights.gather(1, classes[:, None, None].expand(-1, 1, weights.shape[2]))[:, 0]


def decide(output: ConceptOutput, task: Task, outline: Outline | None = None) -> Decision:
    answers = task.decide(output.logits)
    weights = weights_for(output, answers)
    support = weights.relu()
    familiarity = (support * output.activations).sum(1) / support.sum(1).clamp(min=1e-12)
    if task.normal is not None:  # no evidence is all that it has
        familiarity = torch.where(answers == task.normal, 1.0, familiarity)
    if outline is not None:
        familiarity = familiarity * outline.found
    return Decision(
        answers=answers,
        concept_answers=task.decide(output.concept_logits),
        reference_answers=task.decide(output.reference_logits),
        contributions=weights * output.activations,
        familiarity=familiarity,
    )
