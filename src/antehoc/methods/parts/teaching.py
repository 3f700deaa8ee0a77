"""A concept from a few boxes."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from antehoc.data.boxes import Marked
from antehoc.features.pointing import boxed_patches, fit_boxed
from antehoc.methods.parts.patches import Patches

ABSENT = 0.98  # the quantile of the patches outside the boxes at which the concept begins
NARROWEST_SPAN = 0.05


def taught(patches: Patches, marked: Sequence[Marked]) -> tuple[Tensor, Tensor]:
    """The direction that tells the boxes from the rest of their images, and its threshold and span."""
    inside, outside = boxed_patches(patches.extractor, marked, patches.encoder.embed)
    direction = functional.normalize(fit_boxed(inside, outside)[:-1], dim=0)
    threshold = torch.cat([units @ direction for units in outside]).quantile(ABSENT).clamp(min=0)
    typical = torch.stack([(units @ direction).max() for units in inside]).median()
    return direction, torch.stack([threshold, (typical - threshold).clamp(min=NARROWEST_SPAN)])
