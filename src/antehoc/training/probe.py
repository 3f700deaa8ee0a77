"""Linear classifiers fitted to convergence."""

import torch
from torch import Tensor
from torch.nn import functional

from antehoc.model.network import Network
from antehoc.tasks import Task
from antehoc.training.batches import Batch

PENALTIES = (3e-1, 3e-2, 3e-3, 3e-4)
ITERATIONS = 40
CHUNK = 16_384


def fit_linear(
    task: Task,
    inputs: Tensor,
    labels: Tensor,
    classes: int,
    penalty: float,
    *,
    start: Tensor | None = None,
    allowed: Tensor | None = None,
) -> Tensor:
    """Class-weighted regression by L-BFGS: (classes, width + 1), bias last, 0 where not `allowed`."""
    weights = inputs.new_zeros(classes, inputs.shape[1] + 1) if start is None else start.clone()
    weights.requires_grad_()
    shares = task.image_weights(labels) / len(labels)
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
            part = share @ task.losses(_apply(weights, some), truth)
            part.backward()
            total = total + part
        if allowed is not None and weights.grad is not None:
            weights.grad[:, :-1] *= allowed
        return total.detach()

    optimizer.step(loss)
    return weights.detach()


def fit_reference(net: Network, train: Batch, val: Batch | None, penalty: float = PENALTIES[2]) -> float:
    """Make the reference head a linear probe on pooled features; return the penalty that `val` chose."""
    assert train.pooled is not None
    net.standardise.fit(train.pooled)
    inputs, classes = net.standardise(train.pooled), net.reference.out_features
    fits = {}
    weights = None
    for trial in PENALTIES if val is not None and len(val.labels) else (penalty,):
        weights = fits[trial] = fit_linear(net.task, inputs, train.labels, classes, trial, start=weights)
    if val is not None:
        held_out, rarity = net.standardise(val.pooled), net.task.rarity(train.labels, classes)
        losses = {
            trial: net.task.calibrate(_apply(fits[trial], held_out), val.labels, rarity).loss
            for trial in fits
        }
        penalty = min(losses, key=losses.__getitem__)
    weights = fits[penalty]
    net.reference.load_state_dict({"weight": weights[:, :-1], "bias": weights[:, -1]})
    return penalty


def _apply(weights: Tensor, inputs: Tensor) -> Tensor:
    return functional.linear(inputs, weights[:, :-1], weights[:, -1])
