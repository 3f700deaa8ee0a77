"""Patches as part discovery needs them: streamed, and held only where they fit."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from antehoc.data.dataset import Dataset, Picture
from antehoc.features.backbone import Features
from antehoc.features.geometry import patch_places
from antehoc.features.units import cosines_with
from antehoc.methods.parts.encoder import PartEncoder
from antehoc.methods.parts.recipe import RECIPE
from antehoc.model.classifiers import LinearClassifier
from antehoc.model.network import Network
from antehoc.model.predictor import Predictor

SCALED_TILES = 256


def part_heads(net: Network) -> tuple[PartEncoder, LinearClassifier]:
    assert isinstance(net.encoder, PartEncoder) and isinstance(net.classifier, LinearClassifier)
    return net.encoder, net.classifier


class Patches:
    """The unit patch vectors of any images, with those hidden that the focus keeps out."""

    def __init__(self, predictor: Predictor) -> None:
        self.net, self.extractor, self.workers = predictor.net, predictor.extractor, predictor.workers
        self.encoder, _ = part_heads(self.net)
        self.width, self.tiles = self.net.backbone.width, self.net.backbone.geometry.tiles
        self.places = patch_places(*self.net.backbone.grid)
        self.count = len(self.places)

    def fit_scale(self, pictures: Sequence[Picture]) -> None:
        """Learn each channel's mean and deviation from some of the images."""
        batches = self.extractor.features(pictures[: math.ceil(SCALED_TILES / self.tiles)])
        self.encoder.standardise.fit(torch.cat([each.patches[each.visible][::3] for each in batches]))

    def each_image(self, dataset: Dataset, rows: NDArray[np.int64]) -> Iterator[Tensor]:
        """(patches, width), worked out by this process alone."""
        for features in self.extractor.features([dataset.pictures[row] for row in rows]):
            yield from self._units(features)

    def of_rows(self, dataset: Dataset, rows: NDArray[np.int64]) -> Tensor:
        """(images, patches, width)."""
        return torch.stack(list(self.each_image(dataset, rows)))

    def gather(self, pictures: Sequence[Picture], keep: Callable[[Tensor, slice], Tensor]) -> Tensor:
        """What `keep` makes of each batch and its rows, for all the pictures."""
        return self.extractor.gather(pictures, lambda features, rows: keep(self._units(features), rows))

    def capacity(self) -> int:
        """How many images fit in memory with all their patches."""
        return RECIPE.held_bytes // (2 * self.count * self.width)

    def all_units(self, pictures: Sequence[Picture]) -> Tensor:
        """Every patch of every image; see `capacity`."""
        return self.gather(pictures, lambda units, _: units.bfloat16())

    def top_units(self, pictures: Sequence[Picture], favoured: Tensor) -> Tensor:
        """Of each image, the few patches that decide the current concepts' activations.

        `favoured` is (images, concepts): those whose best patches must be kept even if they are weak.
        """
        fitting = RECIPE.held_bytes // (2 * self.width * len(pictures))
        kept = min(int(np.clip(fitting, *RECIPE.kept_patches)), self.count)
        directions = self.encoder.unit_directions().detach().to(self.workers.dtype)

        def keep(units: Tensor, rows: slice) -> Tensor:
            cosines = cosines_with(units, directions)
            best = cosines.amax(1, keepdim=True)
            worth = self.encoder.score(best) + favoured[rows, None]
            # Each concept's winner comes first, then the patches that could overtake one.
            priority = (8 * (cosines - best) + worth.to(units.dtype)).amax(2).float()
            return units[torch.arange(len(units))[:, None], priority.topk(kept).indices].bfloat16()

        return self.gather(pictures, keep)

    def _units(self, features: Features) -> Tensor:
        return self.encoder.embed(features).to(self.workers.dtype)
