"""Choosing the few concepts of each class from thousands of candidates."""

from typing import NamedTuple

import torch
from torch import Tensor

from antehoc.methods.parts.recipe import RECIPE
from antehoc.tasks import Task
from antehoc.training.batches import Batch

BATCH = 1_536
PRUNING = (0.15, 0.8)  # the stretch of the fit in which each class's list shrinks
FIRST_CUT = 100
FIRST_WEIGHT = 0.5  # on a standardised score; tuning takes it from there


class Rules(NamedTuple):
    """What a selection must respect."""

    per_class: int
    costs: Tensor  # (candidates,): the price of a unit of weight
    permitted: Tensor  # (classes, candidates)
    settled: Tensor  # (classes, candidates): pairs that stay whatever their weight
    limited: Tensor  # (candidates,): those that count toward `most`
    most: int | None
    extra: Tensor  # (candidates,): those that a class may have beyond `per_class`


@torch.no_grad()
def select(
    task: Task, scores: Tensor, targets: Tensor, truth: Batch, rules: Rules, dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    """A non-negative linear classifier on (images, candidates) `scores`, pruned as it is fitted.

    `targets` are class probabilities. Returns weights and biases that apply to the scores as they are.
    """
    classes, labels = targets.shape[1], truth.labels
    moments = [torch.std_mean(some.float(), 0, correction=0) for some in scores.split(256, 1)]
    deviation, mean = map(torch.cat, zip(*moments, strict=True))
    deviation = deviation + 1e-3
    # Every class counts alike, or a rare one would not be worth any concept's price.
    importance = max(classes / RECIPE.usual_classes, 1) * task.image_weights(labels, truth.emphasis)
    costs = rules.costs * max(RECIPE.usual_classes / classes, 1)
    weights, bias = mean.new_zeros(classes, len(mean)), task.first_bias(targets)
    optimizer = torch.optim.Adam([weights, bias], lr=0.02, eps=1e-3, fused=True)
    alive = rules.permitted.clone()
    for step in range(RECIPE.selection_steps):
        if step == 0 or len(labels) > BATCH:
            rows = torch.randperm(len(labels), device=labels.device)[:BATCH]
            inputs = ((scores[rows] - mean) / deviation).to(dtype)
        probabilities = task.probabilities(inputs @ weights.to(dtype).T + bias)
        errors = (probabilities - targets[rows]) * importance[rows, None] / len(rows)
        penalty = costs + weights * (
            RECIPE.selection_ridge + RECIPE.sharing / (weights.square().sum(0).sqrt() + 1e-3)
        )
        weights.grad, bias.grad = penalty + errors.T.to(dtype) @ inputs, errors.sum(0)
        optimizer.step()
        weights.clamp_(min=0).mul_(alive)
        done = (step / RECIPE.selection_steps - PRUNING[0]) / (PRUNING[1] - PRUNING[0])
        if step % 5 == 0 and done > 0:
            alive &= _survivors(weights, rules, min(done, 1))
            weights.mul_(alive)
    weights = torch.where(rules.settled, weights.clamp(min=0.01), weights)
    for label in (weights.sum(1) == 0).nonzero()[:, 0].tolist():
        own = scores[task.targets(labels, classes)[:, label] > 0]
        _give_one_concept(weights, label, (own.float().mean(0) - mean) / deviation, rules)
    weights = weights / deviation
    return weights, bias - weights @ mean


def _give_one_concept(weights: Tensor, label: int, contrast: Tensor, rules: Rules) -> None:
    """One class can win by the others' absence, and then pays for no concept; but its answers need a reason.

    `contrast` is how far each candidate stands out in the class's images, and NaN if it has none.
    """
    used = weights.any(0)
    is_full = rules.most is not None and (used & rules.limited).sum() >= rules.most
    candidates = rules.permitted[label] & contrast.isfinite() & (used | ~rules.limited | (not is_full))
    if candidates.any():
        weights[label, contrast.where(candidates, -torch.inf).argmax()] = FIRST_WEIGHT


def _survivors(weights: Tensor, rules: Rules, done: float) -> Tensor:
    def shrinking(first: int, last: int) -> int:
        return round(max(first, last) ** (1 - done) * last**done)

    merit = weights + 1e3 * rules.settled
    open_columns = torch.ones_like(rules.limited)
    if rules.most is not None:
        use = torch.where(rules.limited, merit.norm(dim=0), -1)
        kept = use.argsort(descending=True, stable=True)[: shrinking(int(rules.limited.sum()), rules.most)]
        open_columns = (~rules.limited).index_fill(0, kept, True)
    best = (
        (merit * (open_columns & ~rules.extra))
        .topk(min(shrinking(FIRST_CUT, rules.per_class), weights.shape[1]))
        .indices
    )
    return torch.zeros_like(rules.permitted).scatter(1, best, True) & open_columns | rules.extra
