"""The terms of the objective, each on its own."""

from torch import Tensor
from torch.nn import functional

from antehoc.tasks import Task

LABEL_SMOOTHING = 0.05
ANNOTATION_DOUBT = 0.1
FIDELITY_TEMPERATURE = 2.0


def classification_loss(task: Task, logits: Tensor, labels: Tensor) -> Tensor:
    """The task's loss on smoothed labels (L_C in the paper)."""
    return task.losses(logits, labels, LABEL_SMOOTHING).mean()


def fidelity_loss(task: Task, concept_logits: Tensor, reference_logits: Tensor) -> Tensor:
    """How far the concepts' verdict is from the reference head's (L_F): a softened divergence."""
    softened = concept_logits / FIDELITY_TEMPERATURE, reference_logits / FIDELITY_TEMPERATURE
    return FIDELITY_TEMPERATURE**2 * task.divergence(*softened)


def reconstruction_loss(decoded: Tensor, images: Tensor) -> Tensor:
    """The mean squared error of the decoder (L_R)."""
    return functional.mse_loss(decoded.float(), images.float())


def attribute_loss(activations: Tensor, attributes: Tensor, chance: Tensor) -> Tensor:
    """Cross-entropy between the given concepts and those annotations that are known (L_E).

    Annotators disagree, so each annotation is drawn a little toward its `chance` level.
    """
    known = ~attributes.isnan()
    given = activations[:, : attributes.shape[1]] * (1 - 2e-6) + 1e-6
    truth = attributes.nan_to_num().to(given.dtype)  # after the loss, NaN would still reach the gradient
    truth = truth + ANNOTATION_DOUBT * (chance - truth)
    errors = -(truth * given.log() + (1 - truth) * (1 - given).log())
    return (errors * known).sum() / known.sum().clamp(min=1)


def rotation_loss(rotation_logits: Tensor, turns: Tensor) -> Tensor:
    """Cross-entropy with the number of quarter turns (L_SS)."""
    return functional.cross_entropy(rotation_logits.float(), turns)
