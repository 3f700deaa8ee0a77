"""Learning from a few boxes which patches are meant."""

import math
from collections.abc import Callable, Sequence
from itertools import chain

import torch
from torch import Tensor

from antehoc.data.boxes import Marked
from antehoc.errors import AntehocError
from antehoc.features.backbone import Features
from antehoc.features.extractor import FeatureExtractor
from antehoc.features.linear import fit_detector

PENALTY = 0.1
REFITS = 2
MOST_NEGATIVES = 60_000


def boxed_patches(
    extractor: FeatureExtractor, marked: Sequence[Marked], embed: Callable[[Features], Tensor]
) -> tuple[list[Tensor], list[Tensor]]:
    """Each box's patches, and each image's patches that touch no box, as `embed` gives them."""
    inside, outside = [], []
    batches = extractor.features([image.picture for image in marked])
    for image, features in zip(marked, chain.from_iterable(map(Features.each, batches)), strict=True):
        vectors, places, visible = embed(features)[0], features.places[0], features.visible.flatten()
        steps = (places.new_tensor(features.patches.shape[1:3]) - 1).clamp(min=1)
        cell = (places.amax(0) - places.amin(0)) / steps
        touched = ~visible
        for box in places.new_tensor(image.boxes):
            beyond = torch.maximum(box[:2] - places, places - box[2:]) / cell.clamp(min=1e-6)
            distance = beyond.amax(1).clamp(min=0)  # from the patch's centre to the box, in patches
            touched = touched | (distance < 0.5)
            # A box may be thinner than a patch, and hold no patch's centre.
            chosen = visible & (distance <= min(distance.min().item() + 0.2, 0.5))
            inside += [vectors[chosen]] if chosen.any() else []
        outside.append(vectors[~touched])
    if not inside:
        raise AntehocError(
            "The model sees nothing in these boxes: they lie off the subject, or on what is banned."
        )
    if not sum(map(len, outside)):
        raise AntehocError(
            "The boxes cover their images whole, so nothing shows what is not meant. Draw them tighter."
        )
    return inside, outside


def typical_boxed_patch(extractor: FeatureExtractor, marked: Sequence[Marked]) -> Tensor:
    """The mean of those patches in the boxes that are most unlike the rest of their images."""
    inside, outside = boxed_patches(
        extractor, marked, lambda features: features.patches.flatten(1, 2).float()
    )
    return torch.cat(_surer_halves(inside, fit_boxed(inside, outside))).mean(0)


def fit_boxed(inside: Sequence[Tensor], outside: Sequence[Tensor]) -> Tensor:
    """See `fit_detector`. A box also holds what is not meant, so it is refitted on each surer half."""
    stride = math.ceil(sum(map(len, outside)) / MOST_NEGATIVES)
    negatives = torch.cat([patches[::stride] for patches in outside])
    weights = fit_detector(torch.cat(list(inside)), negatives, PENALTY, even=True)
    for _ in range(REFITS):
        weights = fit_detector(torch.cat(_surer_halves(inside, weights)), negatives, PENALTY, even=True)
    return weights


def _surer_halves(inside: Sequence[Tensor], weights: Tensor) -> list[Tensor]:
    scores = (patches.float() @ weights[:-1] for patches in inside)
    return [patches[score >= score.median()] for patches, score in zip(inside, scores, strict=True)]
