"""The one training loop, for every method and every kind of input."""

import math
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from antehoc.errors import AntehocError
from antehoc.system.progress import log, report, track
from antehoc.system.workers import Workers
from antehoc.training.batches import Feed
from antehoc.training.checkpoint import Checkpoint, read_checkpoint, write_checkpoint
from antehoc.training.history import Epoch
from antehoc.training.job import Job
from antehoc.training.objective import WeightedLoss
from antehoc.training.step import Step

SECONDS_BETWEEN_CHECKPOINTS = 10  # on a GPU, saving can take as long as an epoch
WARM_UP = 0.15  # of all steps


@dataclass(frozen=True)
class Stage:
    """One stretch of training."""

    name: str
    optimizer: torch.optim.Optimizer  # its learning rates are the schedule's peaks
    epochs: int
    batch_size: int
    seed: int
    end_to_end: bool = False  # the backbone learns: batches are shared out, and epochs are saved
    augment: bool = False
    keep_best: bool = True


def fit(objective: WeightedLoss, stage: Stage, train: Feed, val: Feed | None, job: Job) -> None:
    """Train, and end with the weights of the best epoch on `val`, or else of the last."""
    workers, session = job.workers, job.session
    step = Step(objective, stage.optimizer, workers, end_to_end=stage.end_to_end, augmented=stage.augment)
    path = session.checkpoint if stage.end_to_end else None
    state = read_checkpoint(path, objective, stage.optimizer) if path and path.exists() else Checkpoint()
    for epoch in state.history:
        session.record(epoch)
        session.restored_seconds += epoch.seconds
    saved = -math.inf
    for number in range(len(state.history), stage.epochs):
        report("Tuning the concepts", number / stage.epochs)
        started = time.perf_counter()
        objective.train()
        with step.warm():
            losses = _train_epoch(step, stage, train, number)
        if not all(map(math.isfinite, losses.values())):
            raise AntehocError(
                f"The loss is no longer a finite number in epoch {number + 1}. "
                "Train again with a lower --learning-rate or lower loss weights."
            )
        scores = validate(objective, val, stage.batch_size, workers) if val else {}
        epoch = Epoch(stage.name, number + 1, time.perf_counter() - started, losses, scores)
        if scores and stage.keep_best and all(_merit(epoch) >= _merit(earlier) for earlier in state.history):
            state.best = {name: value.clone() for name, value in objective.net.state_dict().items()}
        state.history.append(epoch)
        if path and workers.rank == 0 and time.perf_counter() - saved > SECONDS_BETWEEN_CHECKPOINTS:
            write_checkpoint(path, objective, stage.optimizer, state)
            saved = time.perf_counter()
        session.record(epoch)
        if stage.end_to_end:
            shown = "".join(f", validation {name} {value:.3f}" for name, value in scores.items())
            log.info("Epoch %d of %d: %.1f s%s", epoch.epoch, stage.epochs, epoch.seconds, shown)
    if state.best:
        objective.net.load_state_dict(state.best)
    objective.eval()
    workers.agree(objective.net)


@torch.no_grad()
def validate(objective: WeightedLoss, val: Feed, batch_size: int, workers: Workers) -> dict[str, float]:
    """Both heads' balanced accuracy, their agreement and the loss. The processes share the images."""
    objective.eval()
    task = objective.net.task
    sums = torch.zeros(4, dtype=torch.float32, device=workers.device)
    rows = torch.arange(len(val))[workers.rank :: workers.count]
    weights = task.image_weights(val.held.labels, val.held.emphasis)[rows].split(batch_size)
    for batch, weight in zip(val.batches(rows, batch_size), weights, strict=False):
        with workers.autocast():
            result = objective.on_batch(batch)
        truth = task.targets(batch.labels, result.logits.shape[1])
        hits = [task.agree(logits, truth) for logits in (result.logits, result.concept_logits)]
        hits.append(task.agree(result.logits, task.found(result.concept_logits)))
        sums += torch.stack([*(weight @ each.float() for each in hits), result.total * len(batch.labels)])
    means = torch.stack(workers.all_gather(sums.cpu())).sum(0) / len(val)
    return dict(zip(("accuracy", "faithfulness", "agreement", "loss"), means.tolist(), strict=True))


def _train_epoch(step: Step, stage: Stage, train: Feed, number: int) -> dict[str, float]:
    """The mean of each loss. All its randomness follows from the seed and `number`, so a run can resume."""
    rank, count = (step.workers.rank, step.workers.count) if stage.end_to_end else (0, 1)
    rng = np.random.default_rng([stage.seed, number])
    order = step.objective.net.task.epoch_order(train.held.labels, rng, train.held.emphasis)
    torch.manual_seed(int(np.random.default_rng([stage.seed, number, rank]).integers(2**62)))
    # Only whole batches: one shape for compiled steps, and never a single image for BatchNorm.
    each = max(min(stage.batch_size, len(train)) // count, 2)
    steps = max(round(len(train) / (each * count)), 1)
    order = order[torch.arange(steps * each * count) % len(train)][rank::count]
    batches: Any = train.batches(order, each)
    if stage.end_to_end:
        batches = track(batches, f"Epoch {number + 1} of {stage.epochs}", steps)
    sums: dict[str, Tensor] = {}
    for index, batch in enumerate(batches):
        progress = (number * steps + index + 1) / (stage.epochs * steps + 1)
        losses = step(batch, progress, min(progress / WARM_UP, (1 - progress) / (1 - WARM_UP)))
        sums = {name: value + sums.get(name, 0) for name, value in losses.items()}
    means = {name: value.item() / steps for name, value in sums.items()}
    everyone = step.workers.all_gather(means)
    return {name: float(np.mean([theirs[name] for theirs in everyone])) for name in means}


def _merit(epoch: Epoch) -> float:
    """The three shares, less the loss so that a lucky early epoch does not win."""
    scores = epoch.validation
    return (scores["accuracy"] + scores["faithfulness"] + scores["agreement"]) / 3 - scores["loss"]
