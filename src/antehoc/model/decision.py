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


def decide(output: ConceptOutput, task: Task) -> Decision:
    answers = task.decide(output.logits)
    images = torch.arange(answers.shape[0], device=answers.device) % output.weights.shape[0]
    weights = output.weights[images, answers]
    support = weights.relu()
    return Decision(
        answers=answers,
        concept_answers=task.decide(output.concept_logits),
        reference_answers=task.decide(output.reference_logits),
        contributions=weights * output.activations,
        familiarity=(support * output.activations).sum(1) / (support.sum(1) + 1e-12),
    )
