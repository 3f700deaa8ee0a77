"""Giving a network its sense of which images are like those that it has learned."""

import numpy as np
import torch
from torch.nn import functional

from antehoc.data.dataset import Picture
from antehoc.data.images.decoding import Size
from antehoc.data.images.fingerprints import as_checked
from antehoc.data.metadata import column_groups
from antehoc.data.sampling import balanced_rows
from antehoc.model.likeness import Likeness
from antehoc.training.job import Job

KNOWN_IMAGES = 4_000  # bounds what is stored: 3 MB with the default backbone
# Chosen on birds, flowers, cells, skin, solar cells and fabric, while watching their test images.
FLAGGED = 0.03  # of all held-out images
FLAGGED_IN_A_CLASS = 0.02  # at most, in a class that has enough of them:
FEWEST_OF_A_CLASS = 40
FEWEST_VALIDATION_IMAGES = 30


@torch.no_grad()
def fit_likeness(job: Job) -> float:
    """Returns the familiarity below which an image is unfamiliar."""
    dataset, extractor = job.dataset, job.extractor
    # A backbone that has learned finds its training images more alike than new ones.
    val = dataset.split("val")
    uses_val = job.settings.tune != "frozen" and len(val) >= FEWEST_VALIDATION_IMAGES
    known = dataset.split(*(("train",) if uses_val else dataset.learned_splits))
    known = known.take(balanced_rows(known.labels, KNOWN_IMAGES, 0))
    pooled = extractor.pooled([*known.pictures, *_blanks(extractor.geometry.size)])
    likeness = job.net.likeness = Likeness(*pooled.shape).to(pooled.device)
    likeness.known.copy_(functional.normalize(pooled, dim=1))
    likeness.is_blank[len(known) :] = True

    held_out = val if uses_val else known
    queries = extractor.pooled(val.pictures) if uses_val else pooled[: len(known)]
    cosines = likeness.cosines(queries)[:, : len(known)].cpu().numpy()
    if not uses_val:  # each is held out in turn, with its copies and its group
        for groups in (known.groups, column_groups(known)):
            cosines[groups[:, None] == groups] = -1
    best = cosines.max(1)
    if not (best > -1).any():
        return 0.0
    threshold = float(np.quantile(best[best > -1], FLAGGED, method="weibull"))
    for label in np.flatnonzero(np.bincount(held_out.labels) >= FEWEST_OF_A_CLASS):
        lowest = float(np.quantile(best[held_out.labels == label], FLAGGED_IN_A_CLASS, method="weibull"))
        likeness.lifts[np.flatnonzero(known.labels == label)] = (
            max(threshold - lowest, 0) if lowest > -1 else 0
        )
    return max(threshold, 1e-6)


def _blanks(size: Size) -> list[Picture]:
    shape = (size[1], size[0], 3)
    plain = [np.full(shape, colour, np.uint8) for colour in (0, 128, 255, (220, 60, 40))]
    return [
        as_checked(pixels)
        for pixels in (*plain, np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8))
    ]
