"""What a run keeps of its images, so that it can be monitored without them: `baseline.safetensors`."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from antehoc.data.dataset import Dataset
from antehoc.data.images.batches import pixel_batches
from antehoc.features.extractor import FeatureExtractor
from antehoc.model.predictor import Predictor
from antehoc.monitoring.signals import answer_signals, feature_signals, photometry
from antehoc.storage.run_info import RunInfo
from antehoc.system.arrays import Arrays
from antehoc.system.tensors import from_bytes, to_bytes

SAMPLED_IMAGES = 400
SAMPLED_TILES = 1_600  # at most, in all
USUAL_PATCHES = 1_024
USUAL_SHARE = 0.25  # of the sampled images lend those, and are no part of the sample
COUNTED_IMAGES = 5_000


@dataclass(frozen=True)
class Baseline:
    usual: Tensor  # patches of training images
    sample: Arrays  # the signals of other training images
    counts: Arrays  # how many held-out images have each answer signal; it knows its training images too well
    counted: int

    def to_bytes(self) -> bytes:
        parts = {"sample": self.sample, "counts": self.counts}
        arrays = {
            f"{part}.{name}": torch.tensor(values)
            for part, some in parts.items()
            for name, values in some.items()
        }
        return to_bytes(arrays | {"usual": self.usual.half(), "counted": torch.tensor(self.counted)})

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        stored = from_bytes(content)
        sample, counts = (
            {
                name.removeprefix(part): values.numpy()
                for name, values in stored.items()
                if name.startswith(part)
            }
            for part in ("sample.", "counts.")
        )
        return cls(stored["usual"].float(), sample, counts, int(stored["counted"]))


@torch.no_grad()
def measure_baseline(
    predictor: Predictor, learning: FeatureExtractor, info: RunInfo, dataset: Dataset
) -> Baseline:
    """`learning` has the training images' features in its cache."""
    rng, extractor = np.random.default_rng(0), learning.focused(predictor.net.focus)
    learned = dataset.split(*dataset.learned_splits)
    most = min(SAMPLED_IMAGES, SAMPLED_TILES // extractor.geometry.tiles)
    drawn = learned.take(rng.permutation(len(learned))[: round(most / (1 - USUAL_SHARE))]).pictures
    lenders = math.ceil(USUAL_SHARE * len(drawn))
    lent = []
    for features in extractor.features(drawn[:lenders]):
        units = predictor.net.encoder.embed(features).flatten(0, 1)
        lent.append(units[rng.permutation(len(units))[: USUAL_PATCHES * len(features.pooled) // lenders + 1]])
    usual = torch.cat(lent).half().float()

    batches = [feature_signals(predictor.net, each, usual) for each in extractor.features(drawn[lenders:])]
    sample = {name: np.concatenate([batch[name] for batch in batches]) for name in ("whole", "odd")}
    pixels = pixel_batches(drawn[lenders:], extractor.geometry.size, extractor.batch_size)
    sample["looks"] = np.stack([photometry(each) for batch in pixels for each in batch])

    held_out = dataset.take(np.flatnonzero(~np.isin(dataset.splits, dataset.learned_splits)))
    held_out = held_out.take(rng.permutation(len(held_out))[:COUNTED_IMAGES])
    counts: Arrays = {}
    for outputs in predictor.outputs(held_out.pictures):
        counts = {
            name: flags.sum(0) + counts.get(name, 0) for name, flags in answer_signals(outputs, info).items()
        }
    return Baseline(usual.cpu(), sample, counts, len(held_out))
