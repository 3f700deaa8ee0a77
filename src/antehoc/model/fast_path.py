"""Answers from the backbone in int8, except where its rounding could decide them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from antehoc.data.dataset import Picture
from antehoc.features.backbone import Features
from antehoc.features.extractor import FeatureExtractor
from antehoc.features.precision import fastest
from antehoc.model.network import Network
from antehoc.model.predictor import Outputs, Predictor


@dataclass(frozen=True)
class FastPath:
    """What int8 did to a run's validation images, and whether the run answers in it."""

    is_taken: bool
    near_tie: float  # an answer that leads by less is computed again, exactly
    images: int
    near_ties: float  # the share of them that are
    agreement: float
    accuracy_lost: float
    activation_error: float  # the root mean square, over the active concepts


class FastPredictor(Predictor):
    """Each image's outputs are all of one computation. Features are always those of int8."""

    def __init__(self, net: Network, rough: FeatureExtractor, near_tie: float) -> None:
        super().__init__(net, rough)
        self._exact, self._near_tie = Predictor(net, rough.exact()), near_tie

    def look(self, images: Tensor, *, maps: bool) -> tuple[Features, Outputs]:
        features, outputs = super().look(images, maps=maps)
        if (is_near := self._near_ties(outputs)).any():
            exact = self._exact.from_images(images[torch.from_numpy(is_near)], maps=maps)
            outputs = outputs.with_rows(is_near, exact)
        return features, outputs

    def outputs(self, pictures: Sequence[Picture], *, maps: bool = False) -> Iterator[Outputs]:
        done = 0
        for outputs in super().outputs(pictures, maps=maps):
            is_near = self._near_ties(outputs)
            again = list(compress(pictures[done : done + len(is_near)], is_near))
            done += len(is_near)
            if again:
                [exact] = self._exact.outputs(again, maps=maps)
                outputs = outputs.with_rows(is_near, exact)
            yield outputs

    def _near_ties(self, outputs: Outputs) -> NDArray[np.bool_]:
        return (self.net.task.clearance(torch.from_numpy(outputs.logits)) < self._near_tie).numpy()


def answering(net: Network, extractor: FeatureExtractor, path: FastPath | None) -> Predictor:
    """The fastest predictor that gives the exact one's answers."""
    extractor = fastest(extractor, net.int8_ranges if path is not None and path.is_taken else None)
    if path is None or extractor.is_exact:
        return Predictor(net, extractor)
    return FastPredictor(net, extractor, path.near_tie)
