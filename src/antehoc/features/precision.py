"""Whether a backbone may see a data set in int8, and whether this machine gains by it."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from antehoc.data.dataset import Picture
from antehoc.features.extractor import FeatureExtractor
from antehoc.features.focus import Focus
from antehoc.features.int8 import can_quantise
from antehoc.system.devices import has_amx

COMPARED_TILES = 8
LEAST_COSINE = 0.975  # photos have 0.995, solar cells 0.983, and a plain weave 0.92
# Of the pooled features' spread among the images. Photos have 0.1, CIFAR 0.25, and blood cells 0.5 or more:
# there, a probe that has learned in int8 loses 2.5 points on exact features.
MOST_POOLED_ERROR = 0.35


def safe_ranges(extractor: FeatureExtractor, pictures: Sequence[Picture]) -> Tensor | None:
    """The backbone's ranges, unless rounding would blur the differences among these images or patches."""
    if not can_quantise(extractor.backbone, extractor.workers.device):
        return None
    exact = extractor.exact().focused(Focus())
    ranges, count = exact.ranges(), max(COMPARED_TILES // exact.geometry.tiles, 2)
    sample = sorted(pictures, key=lambda picture: picture.key)[:count]
    both = exact, exact.in_int8(ranges)
    patches = (each.gather(sample, lambda features, _: features.patches.float()) for each in both)
    pooled = (each.pooled(sample) for each in both)
    return ranges if _keeps_patches(*patches) and _keeps_pooled(*pooled) else None


def _keeps_patches(wanted: Tensor, rounded: Tensor) -> bool:
    deviation, mean = torch.std_mean(wanted, (0, 1, 2))
    cosines = functional.cosine_similarity((wanted - mean) / deviation, (rounded - mean) / deviation, 3)
    return bool(cosines.mean() >= LEAST_COSINE)


def _keeps_pooled(wanted: Tensor, rounded: Tensor) -> bool:
    """Images that are much alike share their error, and a model would learn it."""
    spread = torch.pdist(wanted).square().mean() / 2
    return bool((rounded - wanted).square().sum(1).mean() <= MOST_POOLED_ERROR**2 * spread)


def fastest(extractor: FeatureExtractor, ranges: Tensor | None) -> FeatureExtractor:
    """In int8 if there are `ranges`, unless a precision was asked for, or the CPU is as fast in bf16."""
    workers = extractor.workers
    is_wanted = workers.hardware.precision == "auto" and not (workers.dtype == torch.bfloat16 and has_amx())
    if ranges is not None and is_wanted and can_quantise(extractor.backbone, workers.device):
        return extractor.in_int8(ranges)
    return extractor.exact()


def fastest_for(extractor: FeatureExtractor, pictures: Sequence[Picture]) -> FeatureExtractor:
    return fastest(extractor, safe_ranges(extractor, pictures))
