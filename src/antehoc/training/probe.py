"""Linear classifiers fitted to convergence, and the temperature that calibrates them."""

import torch
from torch import Tensor
from torch.nn import functional

from antehoc.model.network import ConceptNet
from antehoc.training.batches import Batch

PENALTIES = (3e-2, 3e-3, 3e-4)
ITERATIONS = 40
CHUNK = 16_384


def fit_linear(
    inputs: Tensor,
    labels: Tensor,
    classes: int,
    penalty: float,
    *,
    start: Tensor | None = None,
    allowed: Tensor | None = None,
) -> Tensor:
    """Softmax regression by L-BFGS: (classes, width + 1) weights, bias last, 0 where not `allowed`."""
    weights = (
        inputs.new_zeros(classes, inputs.shape[1] + 1) if start is None else start.clone()
    ).requires_grad_()
    optimizer = torch.optim.LBFGS(
        [weights], max_iter=ITERATIONS, history_size=10, line_search_fn="strong_wolfe"
    )

    def loss() -> Tensor:
        optimizer.zero_grad()
        total = penalty * weights[:, :-1].square().sum() / 2
        total.backward()
        for some, truth in zip(inputs.split(CHUNK), labels.split(CHUNK), strict=True):
            part = functional.cross_entropy(_apply(weights, some), truth, reduction="sum") / len(labels)
            part.backward()
            total = total + part
        if allowed is not None and weights.grad is not None:
            weights.grad[:, :-1] *= allowed
        return total.detach()

    optimizer.step(loss)
    return weights.detach()


def fit_reference(net: ConceptNet, train: Batch, val: Batch | None, penalty: float = PENALTIES[1]) -> float:
    """Make the reference head a linear probe on pooled features; return the penalty that `val` chose."""
    assert train.pooled is not None
    net.standardise.fit(train.pooled)
    inputs, classes = net.standardise(train.pooled), net.reference.out_features
    fits: list[tuple[float, float, Tensor]] = []
    for trial in PENALTIES if val is not None and len(val.labels) else (penalty,):
        weights = fit_linear(inputs, train.labels, classes, trial, start=fits[-1][2] if fits else None)
        loss = 0.0 if val is None else calibrate(_apply(weights, net.standardise(val.pooled)), val.labels)[1]
        fits.append((loss, trial, weights))
    _, penalty, weights = min(fits, key=lambda fit: fit[0])
    net.reference.load_state_dict({"weight": weights[:, :-1], "bias": weights[:, -1]})
    return penalty


def calibrate(logits: Tensor, labels: Tensor) -> tuple[float, float]:
    """The factor on the logits that fits the labels best, and the loss with it."""
    if not len(labels):
        return 1.0, 0.0
    # One imagined mistake keeps a flawless validation set from asking for certainty.
    smoothing = 1 / (len(labels) + 2)
    factors = torch.logspace(-0.7, 0.7, 57).tolist()
    losses = [functional.cross_entropy(logits * f, labels, label_smoothing=smoothing).item() for f in factors]
    loss, factor = min(zip(losses, factors, strict=True))
    return factor, loss


def sharpen_reference(net: ConceptNet, factor: float) -> None:
    """Multiply the reference head's logits by `factor`."""
    for values in net.reference.parameters():
        values.data *= factor


def _apply(weights: Tensor, inputs: Tensor) -> Tensor:
    return functional.linear(inputs, weights[:, :-1], weights[:, -1])
