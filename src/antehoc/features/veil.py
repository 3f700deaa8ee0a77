"""Which patches show a banned thing."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from antehoc.features.backbone import Features
from antehoc.features.units import as_units, standardised

COARSEST_WITH_RIM = 6  # rows of patches


class Veil(nn.Module):
    """A standardised patch matches if its cosine with a banned direction passes that ban's threshold."""

    mean: Tensor
    deviation: Tensor
    directions: Tensor
    thresholds: Tensor

    def __init__(self, mean: Tensor, deviation: Tensor, bans: int = 0) -> None:
        super().__init__()
        self.register_buffer("mean", mean.clone())
        self.register_buffer("deviation", deviation.clone())
        self.register_buffer("directions", mean.new_zeros(bans, len(mean)))
        self.register_buffer("thresholds", mean.new_zeros(bans))
        self.looks_again = True  # without the hidden patches; the bans of format 1 only hide them afterwards

    def add(self, directions: Tensor, thresholds: Tensor) -> None:
        self.directions = torch.cat([self.directions, directions])
        self.thresholds = torch.cat([self.thresholds, thresholds])
        self.looks_again = True

    def keep(self, bans: Tensor) -> None:
        self.directions, self.thresholds = self.directions[bans], self.thresholds[bans]

    def blank(self) -> "Veil":
        """One of the same units, without any ban."""
        return Veil(self.mean, self.deviation)

    def to_units(self, patches: Tensor, shown: Tensor | None = None) -> Tensor:
        return as_units(standardised(patches, self.mean, self.deviation), shown)

    def embed(self, features: Features) -> Tensor:
        """Unit vectors, (images, patches, width), and zero where nothing is shown."""
        return self.to_units(features.patches, features.shown).flatten(1, 2)

    def matches(self, units: Tensor) -> Tensor:
        """Which of some (..., width) units show a banned thing."""
        return (units @ self.directions.T > self.thresholds).any(-1)

    def forward(self, features: Features) -> Tensor:
        """The patches to hide, (images, rows, columns)."""
        return with_rim(self.matches(self.to_units(features.patches)) & features.visible)


def with_rim(matches: Tensor) -> Tensor:
    """(images, rows, columns) matches and, unless that would be most of the image, their neighbours."""
    if matches.shape[1] < COARSEST_WITH_RIM:
        return matches
    return functional.max_pool2d(matches[:, None].float(), 3, stride=1, padding=1)[:, 0] > 0
