"""A concept from a few boxes."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from antehoc.data.boxes import Marked
from antehoc.features.pointing import boxed_patches, fit_boxed
from antehoc.methods.parts.patches import Patches
from antehoc.methods.parts.recipe import RECIPE

NARROWEST_SPAN = 0.05


def taught(patches: Patches, marked: Sequence[Marked]) -> tuple[Tensor, Tensor]:
    """The direction that peaks in the boxes and not elsewhere in their images, and its threshold and span."""
    inside, outside = boxed_patches(patches.extractor, marked, patches.encoder.embed)
    outside = [units for units in outside if len(units)]
    guess = fit_boxed(inside, outside)[:-1]
    clearest = torch.cat([_nearest(units, guess, RECIPE.taught_patches) for units in inside])
    anchor = functional.normalize(clearest.mean(0) - torch.cat(outside).mean(0), dim=0)
    rivals = [_nearest(units, anchor, RECIPE.taught_rivals) for units in outside]
    direction = _sharpened(anchor, inside, rivals)
    threshold, typical = (
        torch.stack([(units @ direction).max() for units in side]).median() for side in (rivals, inside)
    )
    threshold = (threshold - RECIPE.taught_slack * (typical - threshold)).clamp(min=0)
    return direction, torch.stack([threshold, (typical - threshold).clamp(min=NARROWEST_SPAN)])


def _nearest(units: Tensor, direction: Tensor, count: int) -> Tensor:
    return units[(units @ direction).topk(min(count, len(units))).indices]


@torch.enable_grad()
def _sharpened(anchor: Tensor, inside: Sequence[Tensor], rivals: Sequence[Tensor]) -> Tensor:
    """Moved off the anchor until each box's best patch beats the best of every image's rest."""
    direction = anchor.clone().requires_grad_()
    optimizer = torch.optim.Adam([direction], RECIPE.direction_rate)
    for _ in range(RECIPE.taught_steps):
        unit = functional.normalize(direction, dim=0)
        ours, theirs = (
            torch.stack([(RECIPE.taught_sharpness * (units @ unit)).logsumexp(0) for units in side])
            for side in (inside, rivals)
        )
        loss = functional.softplus(1 + theirs - ours[:, None]).mean() + RECIPE.taught_anchoring * (
            1 - unit @ anchor
        )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return functional.normalize(direction.detach(), dim=0)


def scaled(cosines: Tensor, scales: Tensor) -> Tensor:
    """The activations for (images, parts) best cosines and (parts, 2) thresholds and spans."""
    return ((cosines - scales[:, 0].clamp(min=0)) / scales[:, 1]).clamp(0, 1)


def takers(activations: Tensor, members: Tensor) -> Tensor:
    """(classes, lessons): the classes that show a taught concept clearly more than the others do."""
    means = members.T @ activations / members.sum(0).clamp(min=1)[:, None]
    others = (means.sum(0) - means) / (len(means) - 1)
    return means - others >= RECIPE.taught_contrast
