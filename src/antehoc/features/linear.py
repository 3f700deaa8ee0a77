"""Linear classifiers on features, fitted to convergence."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from antehoc.tasks import Task

ITERATIONS = 40
CHUNK = 16_384


@torch.enable_grad()
def fit_linear(
    task: Task,
    inputs: Tensor,
    labels: Tensor,
    classes: int,
    penalty: float,
    *,
    start: Tensor | None = None,
    allowed: Tensor | None = None,
    emphasis: Tensor | None = None,
) -> Tensor:
    """Class-weighted regression by L-BFGS: (classes, width + 1), bias last, 0 where not `allowed`."""
    weights = inputs.new_zeros(classes, inputs.shape[1] + 1) if start is None else start.clone()
    weights.requires_grad_()
    shares = task.image_weights(labels, emphasis) / len(labels)
    optimizer = torch.optim.LBFGS(
        [weights], max_iter=ITERATIONS, history_size=10, line_search_fn="strong_wolfe"
    )

    def loss() -> Tensor:
        optimizer.zero_grad()
        total = penalty * weights[:, :-1].square().sum() / 2
        total.backward()
        for some, truth, share in zip(
            inputs.split(CHUNK), labels.split(CHUNK), shares.split(CHUNK), strict=True
        ):
            part = share @ task.losses(linear_logits(weights, some), truth)
            part.backward()
            total = total + part
        if allowed is not None and weights.grad is not None:
            weights.grad[:, :-1] *= allowed
        return total.detach()

    optimizer.step(loss)
    return weights.detach()


def linear_logits(weights: Tensor, inputs: Tensor) -> Tensor:
    return functional.linear(inputs, weights[:, :-1], weights[:, -1])


def fit_detector(positives: Tensor, negatives: Tensor, penalty: float, *, even: bool = False) -> Tensor:
    """The log-odds of a positive: (width + 1,) weights, bias last. With `even`, both are alike common."""
    inputs = torch.cat([negatives, positives]).float()
    labels = (torch.arange(len(inputs), device=inputs.device) >= len(negatives)).long()
    deviation, mean = torch.std_mean(inputs, 0)
    deviation = deviation.clamp(min=0.1 * deviation.mean().item() + 1e-6)
    both = fit_linear(Task(), (inputs - mean) / deviation, labels, 2, 2 * penalty)
    weights = (both[1] - both[0])[:-1] / deviation
    prior = 0 if even else math.log(len(positives) / len(negatives))
    return torch.cat([weights, both[1, -1:] - both[0, -1:] - weights @ mean + prior])


def detections(weights: Tensor, vectors: Tensor) -> Tensor:
    """The probabilities that a detector gives to (..., width) vectors."""
    return (vectors.float() @ weights[:-1] + weights[-1]).sigmoid()
