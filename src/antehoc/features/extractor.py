"""From pictures to their features, through the cache."""

import struct
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import islice

import numpy as np
import torch
import xxhash
from numpy.typing import NDArray
from torch import Tensor

from antehoc.data.dataset import Picture
from antehoc.data.images.batches import pixel_batches
from antehoc.features.backbone import Backbone, Features
from antehoc.features.cache import Cache
from antehoc.features.runtime import Runtime
from antehoc.system.gathering import gather
from antehoc.system.progress import track
from antehoc.system.workers import Workers

PREPROCESSING = "whole image, bicubic"  # part of the fingerprint: change it along with data/images/
LARGEST_HALF = 65_504
CPU_BATCH = 32  # tiles' features: larger ones gain nothing in the heads
GRID = struct.Struct("<II")  # a cache entry starts with its rows and columns, and goes on in fp16


class FeatureExtractor:
    """A frozen backbone on a device."""

    def __init__(self, backbone: Backbone, workers: Workers) -> None:
        self.backbone = backbone.to(workers.device)
        self.workers = workers
        self.geometry = backbone.geometry
        self.refresh()

    def refresh(self) -> None:
        """Call it when the backbone's weights have changed."""
        self._runtime = Runtime(self.backbone, self.workers)
        self.batch_size = self._runtime.batch_size
        vars(self).pop("fingerprint", None)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that decides the features but the image: weights, geometry and precision."""
        digest = xxhash.xxh3_128(
            f"{PREPROCESSING} {self.geometry} {self.workers.dtype} {self.backbone}".encode()
        )
        for value in self.backbone.state_dict().values():
            digest.update(value.cpu().contiguous().numpy().data)
        if not type(self.backbone.body).__module__.startswith("timm."):
            # A user's module can change its code and keep its weights: its output gives that away.
            width, height = self.geometry.size
            noise = np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8)
            patches = self.from_images(upload([noise], self.workers.device)).patches
            digest.update(patches.float().cpu().numpy().tobytes())
        return digest.hexdigest()

    def images(self, pictures: Sequence[Picture]) -> Iterator[Tensor]:
        """Checked pictures as the backbone takes them, a batch at a time."""
        for pixels in pixel_batches(pictures, self.geometry.size, self.batch_size):
            yield upload(pixels, self.workers.device)

    def from_images(self, images: Tensor) -> Features:
        """The features of images on the device, past the cache."""
        return self._runtime(images)

    def features(self, pictures: Sequence[Picture], turns: int = 0) -> Iterator[Features]:
        """The features of checked pictures after some quarter turns, a batch at a time."""
        on_cpu = self.workers.device.type == "cpu"
        step = max(CPU_BATCH // self.geometry.tiles, 1) if on_cpu else self.batch_size
        entries = self._entries(pictures, turns, backlog=step)
        while batch := list(islice(entries, step)):
            rows, columns = GRID.unpack_from(batch[0])
            values = np.stack([np.frombuffer(entry, np.float16, offset=GRID.size) for entry in batch])
            tokens = torch.from_numpy(values).to(self.workers.device).view(len(batch), 1 + rows * columns, -1)
            yield Features(tokens[:, 0], tokens[:, 1:].unflatten(1, (rows, columns)))

    @torch.no_grad()
    def gather(
        self, pictures: Sequence[Picture], keep: Callable[[Features, slice], Tensor], turns: int = 0
    ) -> Tensor:
        """What `keep` makes of each batch of features and its rows, worked out by all processes."""
        batches = partial(self.features, turns=turns)
        columns = gather(self.workers, pictures, batches, lambda each, rows: {"kept": keep(each, rows)})
        return columns["kept"].to(self.workers.device)

    def pooled(self, pictures: Sequence[Picture], turns: int = 0) -> Tensor:
        """The pooled features of all the pictures, (images, width)."""
        if not pictures:
            return torch.zeros(0, self.backbone.width, device=self.workers.device)
        return self.gather(pictures, lambda features, _: features.pooled.float(), turns)

    @cached_property
    def _cache(self) -> Cache:
        return Cache()

    def _entries(self, pictures: Sequence[Picture], turns: int, backlog: int) -> Iterator[bytes]:
        keys = [f"{self.fingerprint} {turns} {each.key}{each.scale or ''}" for each in pictures]
        cached = [key in self._cache for key in keys]
        missing = [picture for picture, hit in zip(pictures, cached, strict=True) if not hit]
        fresh = track(self._compute(missing, turns), "Looking at the images", len(missing))
        with self._cache.writing(backlog) as put:
            for picture, key, hit in zip(pictures, keys, cached, strict=True):
                entry = self._cache.get(key) if hit else None
                if entry is None:
                    entry = next(self._compute([picture], turns) if hit else fresh)  # a hit may be damaged
                    put(key, entry)
                yield entry
        next(fresh, None)  # ends the progress bar and the decoding threads

    def _compute(self, pictures: Sequence[Picture], turns: int) -> Iterator[bytes]:
        for images in self.images(pictures):
            pooled, patches = self.from_images(images.rot90(turns, (2, 3)))
            tokens = torch.cat([pooled[:, None], patches.flatten(1, 2)], 1).half()
            for values in tokens.clamp(-LARGEST_HALF, LARGEST_HALF).cpu().numpy():
                yield GRID.pack(*patches.shape[1:3]) + values.tobytes()


def upload(pixels: Sequence[NDArray[np.uint8]], device: torch.device) -> Tensor:
    """(images, 3, height, width) in uint8, channels last in memory."""
    return torch.from_numpy(np.stack(pixels)).to(device).permute(0, 3, 1, 2)
