"""Patches as part discovery needs them: streamed, and held only where they fit."""

from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor

from antehoc.data.dataset import Dataset, Picture
from antehoc.features.backbone import Features
from antehoc.model.encoders import PartEncoder
from antehoc.model.predictor import Engine
from antehoc.training.batches import Feed, targets

HELD_BYTES = 10**9
FEWEST_KEPT, MOST_KEPT = 8, 64  # patches an image, for tuning


class Patches:
    """The unit patch vectors of any images, with banned ones hidden."""

    def __init__(self, engine: Engine) -> None:
        assert isinstance(engine.net.encoder, PartEncoder)
        self.engine, self.workers, self.encoder = engine, engine.workers, engine.net.encoder
        self.rows, self.columns, self.width = engine.net.backbone.shape
        self.count = self.rows * self.columns

    def fit_scale(self, pictures: Sequence[Picture]) -> None:
        """Learn each channel's mean and deviation from some of the images."""
        sample = [each.patches.flatten(0, 2)[::3] for each in self.engine.features(pictures[:256])]
        self.encoder.standardise.fit(torch.cat(sample))

    def stream(self, pictures: Sequence[Picture]) -> Iterator[Tensor]:
        """(images, patches, width), a batch at a time."""
        return map(self._units, self.engine.features(pictures))

    def collect(self, pictures: Sequence[Picture], keep: Callable[[Tensor, slice], Tensor]) -> Tensor:
        """What `keep` makes of each batch and its rows, for all the pictures."""
        return self.engine.condense(pictures, lambda features, rows: keep(self._units(features), rows))

    def whole_feed(self, dataset: Dataset) -> Feed:
        """Every patch of every image; see `capacity`."""
        return self._feed(dataset, lambda units, _: units)

    def capacity(self) -> int:
        """How many images fit in memory with all their patches."""
        return HELD_BYTES // (2 * self.count * self.width)

    def top_patch_feed(self, dataset: Dataset, favoured: Tensor) -> Feed:
        """Of each image, the few patches that decide the current concepts' activations.

        `favoured` is (images, concepts): those whose best patches must be kept even if they are weak.
        """
        kept = min(max(HELD_BYTES // (2 * self.width * len(dataset)), FEWEST_KEPT), MOST_KEPT, self.count)
        directions = self.encoder.unit_directions().detach().to(self.workers.dtype)

        def keep(units: Tensor, rows: slice) -> Tensor:
            cosines = units @ directions.T
            best = cosines.amax(1, keepdim=True)
            worth = self.encoder.score(best) + favoured[rows, None]
            # Each concept's winner comes first, then the patches that could overtake one.
            priority = (8 * (cosines - best) + worth.to(units.dtype)).amax(2).float()
            return units[torch.arange(len(units))[:, None], priority.topk(kept).indices]

        return self._feed(dataset, keep)

    def _units(self, features: Features) -> Tensor:
        return self.encoder.embed(features.patches.float()).to(self.workers.dtype)

    def _feed(self, dataset: Dataset, keep: Callable[[Tensor, slice], Tensor]) -> Feed:
        units = self.collect(dataset.pictures, lambda units, rows: keep(units, rows).bfloat16())
        return Feed(targets(dataset, self.workers.device)._replace(units=units))
