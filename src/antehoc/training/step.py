"""One optimiser step on the tuned path: channels last, bf16 where native, compiled on request."""

import math
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from antehoc.system.heap import freed_memory_kept
from antehoc.system.workers import Workers
from antehoc.training.augmentation import augment
from antehoc.training.batches import Batch
from antehoc.training.objective import WeightedLoss

MOST_UNFUSED_PATCHES = 256  # unfused attention keeps a number for each pair of them until the backward pass


class Step:
    """Call it with a batch to train on it."""

    def __init__(
        self,
        objective: WeightedLoss,
        optimizer: torch.optim.Optimizer,
        workers: Workers,
        *,
        end_to_end: bool,
        augmented: bool,
    ) -> None:
        self.objective, self.optimizer, self.workers = objective, optimizer, workers
        self.peaks = [group["lr"] for group in optimizer.param_groups]
        self.augmented = augmented
        self._large_on_cpu = end_to_end and workers.device.type == "cpu"
        self.forward: Any = _Forward(objective, workers)
        if end_to_end:
            backbone = objective.net.backbone.channels_last()
            few_patches = math.prod(backbone.shape[:2]) <= MOST_UNFUSED_PATCHES
            if self._large_on_cpu and workers.dtype == torch.bfloat16 and few_patches:
                backbone.unfuse_attention()
            torch.backends.cudnn.benchmark = True
            if workers.hardware.compile and not objective.terms.differentiates_twice:
                self.forward = torch.compile(self.forward, mode="reduce-overhead", dynamic=False)
            if workers.count > 1:
                self.forward = workers.fabric.setup_module(self.forward)

    def warm(self) -> AbstractContextManager[None]:
        """Steps within this block reuse each other's memory."""
        return freed_memory_kept() if self._large_on_cpu else nullcontext()

    def __call__(self, batch: Batch, progress: float = 1.0, pace: float = 1.0) -> dict[str, Tensor]:
        """`pace` scales the learning rates. Returns the losses, without waiting for the device."""
        self.objective.progress = progress
        for group, peak in zip(self.optimizer.param_groups, self.peaks, strict=True):
            group["lr"] = peak * pace
        if self.augmented and batch.images is not None:
            batch = batch._replace(images=augment(batch.images))
        self.optimizer.zero_grad()
        total, terms = self.forward(batch)
        total.backward()
        self.optimizer.step()
        values = torch.stack([total, *terms.values()]).detach()  # a copy: compiled steps reuse their outputs
        return dict(zip(("total", *terms), values, strict=True))


class _Forward(nn.Module):
    def __init__(self, objective: WeightedLoss, workers: Workers) -> None:
        super().__init__()
        self.objective, self.workers = objective, workers

    def forward(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        with self.workers.autocast():
            losses = self.objective.on_batch(batch)
        return losses.total, losses.terms
