"""Learning what the subject is: from a few boxes, or from where the backbone looks by itself."""

from collections.abc import Sequence
from typing import Any, Literal

import torch
from torch import Tensor
from torch.nn import functional

from antehoc.data.boxes import Marked, read_boxes
from antehoc.data.dataset import Dataset
from antehoc.data.sampling import balanced_rows
from antehoc.errors import AntehocError
from antehoc.features.backbone import Backbone
from antehoc.features.extractor import FeatureExtractor
from antehoc.features.focus import Focus
from antehoc.features.linear import fit_detector
from antehoc.features.pointing import boxed_patches, fit_boxed
from antehoc.features.subject import SubjectFinder

SubjectHint = Literal["auto"] | Sequence[Marked]

COARSEST = 6  # rows of patches

# Chosen by eye, on outlines of training images of Waterbirds, birds, flowers, cells, skin and creatures.
IMAGES = 100
MOST_SALIENT, LEAST_SALIENT = 0.1, 0.3  # the shares of the patches that start as subject, and as surroundings
FIRST_PENALTY, PENALTY = 1.0, 0.05
ROUNDS = 2
SURE = 0.3  # of the way from the border between subject and surroundings to the subject's mean score
TWO_MEANS_STEPS = 20


def can_outline(backbone: Backbone) -> bool:
    return backbone.geometry.tiles == 1 and backbone.shape[0] >= COARSEST


def check_backbone(backbone: Backbone) -> None:
    if backbone.geometry.tiles > 1:
        raise AntehocError(
            "This model sees its images in tiles, and a subject needs them whole. Train with --subject."
        )
    if not can_outline(backbone):
        raise AntehocError(
            f"At {backbone.size} px the backbone has {backbone.shape[0]} rows of patches, and an outline "
            f"needs {COARSEST}. Train with a larger --size, or with the default backbone."
        )


def fit_finder(
    extractor: FeatureExtractor, train: Dataset, hint: SubjectHint, images: int = IMAGES
) -> SubjectFinder:
    """A first guess from the hint, then a fit on the training images' patches that the guess is sure of."""
    extractor = extractor.focused(Focus())
    pictures = train.take(balanced_rows(train.labels, images, 0)).pictures
    patches = torch.cat([each.patches.flatten(1, 2) for each in extractor.features(pictures)])
    if isinstance(hint, str):
        weights = _from_saliency(patches, extractor.saliency(pictures), extractor.backbone.grid)
    else:
        weights = fit_boxed(*boxed_patches(extractor, hint, lambda each: each.patches.flatten(1, 2)))
    for _ in range(ROUNDS):
        weights = _refitted(weights, patches, may_grow=isinstance(hint, str))
    return SubjectFinder(weights)


def _from_saliency(patches: Tensor, saliency: Tensor, grid: tuple[int, int]) -> Tensor:
    ranks = saliency.argsort(1, descending=True).argsort(1) / saliency.shape[1]
    on_rim = functional.pad(ranks.new_zeros(grid[0] - 2, grid[1] - 2), (1, 1, 1, 1), value=1).flatten() > 0
    is_off = (ranks >= 1 - LEAST_SALIENT) | (on_rim & (ranks >= 2 * MOST_SALIENT))
    return fit_detector(patches[ranks < MOST_SALIENT], patches[is_off], FIRST_PENALTY, even=True)


def _refitted(guess: Tensor, patches: Tensor, *, may_grow: bool) -> Tensor:
    """Fitted to the two heaps into which the guess's scores fall.

    That grows a subject from the few parts that attention favours, such as eyes. Boxes mean what they hold.
    """
    scores = patches.float() @ guess[:-1] + guess[-1]
    border = scores.mean()
    for _ in range(TWO_MEANS_STEPS):
        border = (scores[scores >= border].mean() + scores[scores <= border].mean()) / 2
    border = border if may_grow else border.clamp(min=0)
    on, off = patches[scores > border.lerp(scores[scores >= border].mean(), SURE)], patches[scores < border]
    return fit_detector(on, off, PENALTY) if len(on) and len(off) else guess


def read_hint(subject: Any, dataset: Dataset) -> SubjectHint | None:
    """What `--subject` says: "auto", or a table of boxes."""
    if subject is None:
        return None
    return (
        "auto" if isinstance(subject, str) and subject.casefold() == "auto" else read_boxes(subject, dataset)
    )


def kind_of(hint: SubjectHint | None) -> Literal["auto", "boxes"] | None:
    return None if hint is None else "auto" if isinstance(hint, str) else "boxes"
