"""Answers from the backbone in int8, except where its rounding could decide them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from antehoc.features.int8 import can_quantise
from antehoc.model.predictor import Outputs, Predictor


@dataclass(frozen=True)
class FastPath:
    """What int8 did to a run's validation images, and whether the run takes it."""

    is_taken: bool
    near_tie: float  # an answer that leads by less is computed again, exactly
    images: int
    near_ties: float  # the share of them that are
    agreement: float
    accuracy_lost: float
    activation_error: float  # the root mean square, over the active concepts


class FastPredictor(Predictor):
    """Only `from_images` is fast. Each image's outputs are all of one computation."""

    def __init__(self, exact: Predictor, ranges: Tensor, near_tie: float) -> None:
        super().__init__(exact.net, exact.extractor)
        self._rough, self._near_tie = Predictor(exact.net, exact.extractor.in_int8(ranges)), near_tie

    def from_images(self, images: Tensor, *, maps: bool) -> Outputs:
        outputs = self._rough.from_images(images, maps=maps)
        is_near = self.net.task.clearance(torch.from_numpy(outputs.logits)) < self._near_tie
        if not is_near.any():
            return outputs
        return outputs.with_rows(is_near.numpy(), super().from_images(images[is_near], maps=maps))


def fastest(exact: Predictor, path: FastPath | None) -> Predictor:
    """The fast path is for CPUs that would otherwise compute in fp32, unless that was asked for."""
    workers, ranges = exact.workers, exact.net.int8_ranges
    if path is None or ranges is None or not path.is_taken:
        return exact
    is_wanted = workers.hardware.precision == "auto" and workers.dtype == torch.float32
    if is_wanted and can_quantise(exact.net.backbone, workers.device):
        return FastPredictor(exact, ranges, path.near_tie)
    return exact
