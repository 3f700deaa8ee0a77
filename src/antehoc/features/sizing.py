"""Choosing the image size from the data."""

import math
from contextlib import suppress

import timm
import torch

from antehoc.config import OWN_BACKBONE, Settings
from antehoc.data.dataset import Dataset
from antehoc.data.sampling import balanced_rows
from antehoc.features.backbone import Backbone, SizeError
from antehoc.features.building import named_backbone
from antehoc.features.extractor import FeatureExtractor
from antehoc.system.workers import Workers
from antehoc.tasks import Task

FULL, LARGEST = 224, 288
REDUCED = 168  # nearly twice as fast
TINY_SIDE, TINY_SIZE = 32, 140  # pretrained networks see small images best when they are much enlarged
TRIAL_IMAGES = 500
TRIAL_CLASSES = 25  # with more, so few images cannot show that a task is easy
EASY = 0.95


def size_for(side: int, settings: Settings) -> int:
    """The size that suits images whose typical side is `side`."""
    if settings.tune == "scratch":
        return min(max(32 * round(side / 32), 32), FULL)
    return min(round(TINY_SIZE * math.sqrt(max(side, TINY_SIDE) / TINY_SIDE)), _largest(settings))


def _largest(settings: Settings) -> int:
    """Many CNNs do best above the size that they were trained at, and timm records which."""
    known = settings.tune == "frozen" and timm.is_model(settings.backbone)
    best = timm.get_pretrained_cfg_value(settings.backbone, "test_input_size") if known else None
    return FULL if best is None else min(max(best[-1], FULL), LARGEST)


def sized_extractor(
    backbone: Backbone, train: Dataset, settings: Settings, workers: Workers
) -> FeatureExtractor:
    """An extractor for `backbone`, or for the same one at a smaller size if that is enough."""
    if _worth_a_trial(backbone.size, train, settings):
        with suppress(SizeError):  # some backbones take one size only
            smaller = FeatureExtractor(named_backbone(settings, REDUCED), workers)
            if _is_easy(smaller, train):
                return smaller
    return FeatureExtractor(backbone, workers)


def _worth_a_trial(size: int, train: Dataset, settings: Settings) -> bool:
    """Whether a smaller size could save real time. Attributes are often fine details, so they keep theirs."""
    is_free = settings.size is None and settings.backbone != OWN_BACKBONE and settings.tune == "frozen"
    easy_to_judge = len(train) >= TRIAL_IMAGES and len(train.classes) <= TRIAL_CLASSES
    return is_free and easy_to_judge and size > REDUCED and train.attributes is None


def _is_easy(extractor: FeatureExtractor, train: Dataset) -> bool:
    """Whether a linear probe at this size gets nearly all of a sample right, leaving one out at a time."""
    task, sample = Task(), train.take(balanced_rows(train.labels, TRIAL_IMAGES, 0))
    features, labels = extractor.pooled(sample.pictures).cpu().double(), torch.from_numpy(sample.labels)
    features = (features - features.mean(0)) / (features.std(0) + 1e-6)
    wanted = task.targets(labels, len(train.classes)).double()
    wanted -= wanted.mean(0)
    inverse = (features @ features.T / features.shape[1] + 0.3 * torch.eye(len(sample))).inverse()
    left_out = wanted - inverse @ wanted / inverse.diagonal()[:, None]  # ridge regression's closed form
    return (task.decide(left_out) == labels).float().mean().item() >= EASY
