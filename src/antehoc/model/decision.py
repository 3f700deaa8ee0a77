"""From a network's output to its answer, for PyTorch and ONNX alike."""

from typing import NamedTuple

import torch
from torch import Tensor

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
    images = torch.arange(classes.shape[0], device=classes.device) % output.weights.shape[0]
    return output.weights[images, classes]


def decide(output: ConceptOutput, task: Task) -> Decision:
    answers = task.decide(output.logits)
    weights = weights_for(output, answers)
    support = weights.relu()
    familiarity = (support * output.activations).sum(1) / (support.sum(1) + 1e-12)
    if task.normal is not None:  # no evidence is all that it has
        familiarity = torch.where(answers == task.normal, 1.0, familiarity)
    return Decision(
        answers=answers,
        concept_answers=task.decide(output.concept_logits),
        reference_answers=task.decide(output.reference_logits),
        contributions=weights * output.activations,
        familiarity=familiarity,
    )
