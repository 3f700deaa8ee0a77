"""Banning a thing: every patch that shows it is hidden, in training and in prediction."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from antehoc.concepts.signatures import from_signature
from antehoc.data.dataset import Dataset, Picture
from antehoc.data.sampling import balanced_rows
from antehoc.methods.parts.patches import Patches
from antehoc.methods.parts.recipe import RECIPE

SAMPLE = 1_000  # images, or 8 a class if that is more


def _sample(train: Dataset) -> Dataset:
    return train.take(balanced_rows(train.labels, max(SAMPLE, 8 * len(train.classes)), 0))


@torch.no_grad()
def ban(patches: Patches, train: Dataset, signatures: Sequence[str]) -> None:
    """Hide from now on what the signatures describe."""
    encoder = patches.encoder
    directions = torch.stack([from_signature(signature, patches.net) for signature in signatures])
    pictures = _sample(train).pictures
    best = patches.gather(pictures, lambda units, _: (units.float() @ directions.T).amax(1))
    without = best.quantile(0.25, 0)
    present = best.topk(min(5, len(best)), 0).values.mean(0).clamp(min=RECIPE.clear_match)
    thresholds = without + RECIPE.ban_reach * (present - without)
    encoder.banned = torch.cat([encoder.banned, directions])
    encoder.ban_thresholds = torch.cat([encoder.ban_thresholds, thresholds])
    for direction, threshold, matches in zip(directions, thresholds, best.T, strict=True):
        donors = [pictures[row] for row in matches.argsort(descending=True) if matches[row] > threshold]
        hosts = [picture for picture, match in zip(pictures, matches, strict=True) if match <= threshold]
        if count := min(len(donors), len(hosts), RECIPE.transplants):
            trace = _trace(patches, donors[:count], hosts[:count], direction, threshold)
            orthonormal = torch.linalg.qr(torch.cat([encoder.traces, trace]).T.cpu()).Q.T
            encoder.traces = orthonormal.to(trace)


def _trace(
    patches: Patches,
    donors: Sequence[Picture],
    hosts: Sequence[Picture],
    direction: Tensor,
    threshold: Tensor,
) -> Tensor:
    """The (1, width) direction in which the thing moves the rest of an image, found by pasting it in.

    Every patch of a transformer sees the whole image, so hiding the thing's own patches leaves a trace.
    """
    extractor, encoder = patches.extractor, patches.encoder
    with_it, without = torch.cat(list(extractor.images(donors))), torch.cat(list(extractor.images(hosts)))

    def units(images: Tensor) -> Tensor:
        return encoder.to_units(extractor.from_images(images).patches.float())

    place = (units(with_it) @ direction > threshold)[:, None].float()
    pasted = functional.interpolate(place, with_it.shape[2:]) > 0
    after = units(torch.where(pasted, with_it, without))
    elsewhere = ~encoder.hidden(after) & (place[:, 0] == 0)
    shifts = ((after - units(without)) * elsewhere[..., None]).mean((1, 2))
    return torch.linalg.svd(shifts.cpu(), full_matrices=False).Vh[:1].to(direction)


@torch.no_grad()
def lost_to_bans(patches: Patches, train: Dataset) -> Tensor:
    """Which concepts are the banned thing again: without its patches they lose half their strength."""
    encoder = patches.encoder
    before, after = [], []
    for features in patches.extractor.features(_sample(train).pictures):
        units = encoder.to_units(features.patches.float())
        scores = encoder.score(units @ encoder.unit_directions().T).clamp(0, 1)
        before.append(scores.amax((1, 2)))
        after.append((scores * ~encoder.matches(units)[..., None]).amax((1, 2)))
    strongest, rows = torch.cat(before).topk(min(10, sum(map(len, before))), 0)
    return torch.cat(after).gather(0, rows).sum(0) < 0.5 * strongest.sum(0)
