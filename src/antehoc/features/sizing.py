"""Choosing from the data how large the backbone sees an image, and in how many tiles."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import timm
import torch
from torch import Tensor

from antehoc.config import OWN_BACKBONE, Settings
from antehoc.data.dataset import Dataset
from antehoc.data.images.decoding import Size, typical_size
from antehoc.data.sampling import balanced_rows
from antehoc.features.backbone import Backbone, Features, SizeError
from antehoc.features.building import named_backbone
from antehoc.features.extractor import FeatureExtractor
from antehoc.features.geometry import Geometry
from antehoc.features.precision import fastest_for
from antehoc.features.quick_probe import probe
from antehoc.system.progress import log
from antehoc.system.workers import Workers

FULL, LARGEST = 224, 288
REDUCED = 168  # nearly twice as fast
# For faint defects: nearly twice as slow. Chosen on solar cells.
DETAILED = 294
TINY_SIDE, TINY_SIZE = 32, 140  # pretrained networks see small images best when they are much enlarged
TRIAL_IMAGES = 500
TRIAL_CLASSES = 25  # with more, so few images cannot show that a task is easy
EASY = 0.95

LONG = 2.5  # from this ratio of its sides on, an image keeps its shape
MOST_ENLARGED = 1.25  # beyond this, more tiles show nothing new
MOST_TILES = 64  # of an image
MOST_TILES_IN_ALL = 50_000  # what the cache holds by default
TILED_TRIAL_IMAGES = (20, 160)  # the fewest and the most
CLEAR_GAIN = 0.15  # the share of the probe's error that more tiles must save
GUESSING = 0.8  # a probe with this much error has seen next to nothing


def size_for(image: Size, settings: Settings) -> int:
    """The side of the backbone's input that suits images of this typical size."""
    side = round(math.sqrt(math.prod(image)))
    if settings.tune == "scratch":
        return min(max(32 * round(side / 32), 32), FULL)
    return min(round(TINY_SIZE * math.sqrt(max(side, TINY_SIDE) / TINY_SIDE)), _largest(settings))


def _largest(settings: Settings) -> int:
    """Many CNNs do best above the size that they were trained at, and timm records which."""
    known = settings.tune == "frozen" and timm.is_model(settings.backbone)
    best = timm.get_pretrained_cfg_value(settings.backbone, "test_input_size") if known else None
    return FULL if best is None else min(max(best[-1], FULL), LARGEST)


def extractor_for(
    backbone: Backbone, train: Dataset, settings: Settings, workers: Workers
) -> FeatureExtractor:
    """In int8 where that suits the images, the backbone and the machine."""
    extractor = FeatureExtractor(backbone, workers)
    is_fixed = settings.tune == "frozen" and settings.backbone != OWN_BACKBONE
    return fastest_for(extractor, train.pictures) if is_fixed else extractor


def sized_extractor(
    backbone: Backbone,
    train: Dataset,
    settings: Settings,
    workers: Workers,
    *,
    may_tile: bool,
    has_normal: bool = False,
) -> FeatureExtractor:
    """The cheapest way to see the images that a probe finds no clear fault with."""
    seeing = partial(extractor_for, train=train, settings=settings, workers=workers)
    if settings.size is not None or settings.tune != "frozen":
        return seeing(backbone)
    geometries = [Geometry(backbone.size)]
    if may_tile:
        geometries = tilings(typical_size(train.pictures), backbone.size, MOST_TILES_IN_ALL // len(train))
    coarsest, *finer = (backbone.tiled(each.rows, each.columns) for each in geometries)
    # Attributes are often fine details, which a probe of the classes says nothing about.
    if len(train.classes) > TRIAL_CLASSES or train.attributes is not None or train.tags is not None:
        return seeing(coarsest)
    may_shrink = (
        backbone.size > REDUCED and coarsest.geometry.tiles == 1 and settings.backbone != OWN_BACKBONE
    )
    if may_shrink and len(train) >= TRIAL_IMAGES:
        with suppress(SizeError):  # some backbones take one size only
            smaller = seeing(named_backbone(settings, REDUCED))
            sample = train.take(balanced_rows(train.labels, TRIAL_IMAGES, 0))
            if probe(smaller.pooled(sample.pictures), sample.labels).accuracy >= EASY:
                return smaller
    best = coarsest
    if finer and len(train) >= TILED_TRIAL_IMAGES[0]:
        best = _fine_enough(map(seeing, (coarsest, *finer)), train)
    may_grow = backbone.size == FULL and best.geometry.tiles == 1 and settings.backbone != OWN_BACKBONE
    if has_normal and may_grow and math.prod(typical_size(train.pictures)) >= DETAILED**2:
        with suppress(SizeError):
            return seeing(named_backbone(settings, DETAILED))
    return seeing(best)


def tilings(image: Size, tile: int, most_tiles: int) -> list[Geometry]:
    """From coarse to fine, as far as the image has detail. The first is one tile, unless it is long."""
    short, long = sorted(image)
    fitting = int(MOST_ENLARGED * long / tile)  # tiles along the image
    first = min(round(long / short), fitting, MOST_TILES) if long >= LONG * short else 1
    shapes = [(1, max(first, 1))]
    for across in (2, 4, 8):
        along = round(across * long / short)
        if along <= fitting and across * along <= min(most_tiles, MOST_TILES):
            shapes.append((across, along))
    is_wide = image[0] >= image[1]
    return [Geometry(tile, *(shape if is_wide else shape[::-1])) for shape in shapes]


def _fine_enough(extractors: Iterator[FeatureExtractor], train: Dataset) -> Backbone:
    """Go on to more tiles while they help, or while nothing has been seen yet."""
    sample = train.take(balanced_rows(train.labels, TILED_TRIAL_IMAGES[1], 0))
    best = next(extractors)
    score = probe(best.gather(sample.pictures, _extremes), sample.labels)
    while score.accuracy < EASY and (extractor := next(extractors, None)):
        log.info("Trying %s.", extractor.geometry)
        trial = probe(extractor.gather(sample.pictures, _extremes), sample.labels)
        if trial.error < (1 - CLEAR_GAIN) * min(score.error, 1):
            best, score = extractor, trial
        elif score.error < GUESSING:
            break
    return best.backbone


def _extremes(features: Features, _: slice) -> Tensor:
    """The pooled features, and each channel's extremes, in which one odd patch shows."""
    patches = features.patches.flatten(1, 2).float()
    return torch.cat([features.pooled.float(), patches.amax(1), patches.amin(1)], 1)
