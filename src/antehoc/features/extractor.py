"""From pictures to their features, through the cache."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import partial
from itertools import islice
from typing import Self

import numpy as np
import torch
import xxhash
from numpy.typing import NDArray
from torch import Tensor

from antehoc.data.dataset import Picture
from antehoc.data.images.batches import pixel_batches
from antehoc.features.backbone import Backbone, Features
from antehoc.features.cache import Cache
from antehoc.features.entries import HEADER, pack, unpack
from antehoc.features.focus import Focus
from antehoc.features.geometry import Geometry
from antehoc.features.int8 import SCHEME
from antehoc.features.ranges import measure_ranges
from antehoc.features.runtime import Runtime
from antehoc.system.gathering import gather
from antehoc.system.tensors import from_bytes, to_bytes
from antehoc.system.workers import Workers

PREPROCESSING = "whole image, bicubic"  # part of the fingerprint: change it along with data/images/
CPU_BATCH = 32  # tiles' features: larger ones gain nothing in the heads


class FeatureExtractor:
    """A frozen backbone on a device, which sees what its `focus` lets through."""

    def __init__(self, backbone: Backbone, workers: Workers) -> None:
        self.backbone = backbone.to(workers.device)
        self.workers = workers
        self.focus = Focus()
        self._runtime = self._exact = Runtime(self.backbone, workers)
        self.batch_size = self._runtime.batch_size

    @property
    def geometry(self) -> Geometry:
        return self.focus.geometry(self.backbone)

    def focused(self, focus: Focus) -> Self:
        """With another focus, on the same running backbone."""
        twin = copy(self)
        twin.focus = focus.to(self.workers.device)
        return twin

    def in_int8(self, ranges: Tensor) -> Self:
        """With the same focus, on a backbone whose linear layers compute in int8."""
        twin = copy(self)
        twin._runtime = self._exact.in_int8(ranges)
        return twin

    def exact(self) -> Self:
        """With the same focus, and without int8."""
        twin = copy(self)
        twin._runtime = self._exact
        return twin

    @property
    def is_exact(self) -> bool:
        return self._runtime is self._exact

    def ranges(self) -> Tensor:
        """See `measure_ranges`."""

        def compute(rows: Sequence[int]) -> Iterator[bytes]:
            return (to_bytes({"ranges": measure_ranges(self.backbone)}) for _ in rows)

        [entry] = self._cache.through([f"{self.exact().fingerprint} ranges {SCHEME}"], compute, 1)
        return from_bytes(entry)["ranges"]

    def refresh(self) -> None:
        """Call it when the backbone's weights have changed. It holds for every focus."""
        self._exact.forget_weights()
        self._runtime.forget_weights()

    @property
    def fingerprint(self) -> str:
        """A hash of the weights, geometry and precision. With the image and the focus, they decide all."""
        if self._runtime.fingerprint is None:
            self._runtime.fingerprint = self._hash()
        return self._runtime.fingerprint

    def _hash(self) -> str:
        facts = (PREPROCESSING, HEADER.format, self.backbone.geometry, self.workers.dtype, self.backbone)
        digest = xxhash.xxh3_128(" ".join(map(str, facts)).encode())
        for value in self.backbone.state_dict().values():
            digest.update(value.cpu().contiguous().numpy().data)
        if self._runtime.ranges is not None:
            digest.update(f"{SCHEME} {_digest(self._runtime.ranges)}".encode())
        if not type(self.backbone.body).__module__.startswith("timm."):
            # A user's module can change its code and keep its weights: its output gives that away.
            width, height = self.backbone.geometry.size
            noise = np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8)
            patches = self._runtime(upload([noise], self.workers.device)).patches
            digest.update(patches.float().cpu().numpy().tobytes())
        return digest.hexdigest()

    def images(self, pictures: Sequence[Picture]) -> Iterator[Tensor]:
        """Checked pictures as the backbone takes them, a batch at a time."""
        for pixels in pixel_batches(pictures, self.geometry.size, self.batch_size):
            yield upload(pixels, self.workers.device)

    @torch.no_grad()
    def from_images(self, images: Tensor) -> Features:
        """The features of images on the device, past the cache."""
        return self.focus(self.backbone, images, self._runtime)

    def features(self, pictures: Sequence[Picture], turns: int = 0) -> Iterator[Features]:
        """The features of checked pictures after some quarter turns, a batch at a time."""
        done = 0
        for features in self.unveiled(pictures, turns):
            some = pictures[done : done + len(features.pooled)]
            done += len(some)
            veil = self.focus.veil
            yield features if veil is None else self.without(veil(features), features, some, turns)

    def unveiled(self, pictures: Sequence[Picture], turns: int = 0) -> Iterator[Features]:
        """`features`, as they are before any ban."""

        def compute(rows: Sequence[int]) -> Iterator[bytes]:
            for images in self.images([pictures[row] for row in rows]):
                yield from pack(
                    self.focus.unveiled(self.backbone, images.rot90(turns, (2, 3)), self._runtime)
                )

        on_cpu = self.workers.device.type == "cpu"
        step = max(CPU_BATCH // self.geometry.tiles, 1) if on_cpu else self.batch_size
        entries = self._cache.through(self._keys(pictures, turns), compute, step, "Looking at the images")
        while batch := list(islice(entries, step)):
            yield unpack(batch, self.workers.device)

    def without(
        self, hidden: Tensor, features: Features, pictures: Sequence[Picture], turns: int = 0
    ) -> Features:
        """The pictures' unveiled `features`, without the `hidden` patches."""

        def compute(rows: Tensor) -> Iterator[bytes]:
            batches = self.images([pictures[row] for row in rows.tolist()])
            for some, images in zip(rows.split(self.batch_size), batches, strict=True):
                turned = images.rot90(turns, (2, 3))
                yield from pack(
                    self.focus.without(
                        hidden[some], features.take(some), self.backbone, turned, self._runtime
                    )
                )

        def again(rows: Tensor) -> Features:
            keys = self._keys([pictures[row] for row in rows.tolist()], turns)
            keys = [f"{key} without {_digest(mask)}" for key, mask in zip(keys, hidden[rows], strict=True)]
            entries = self._cache.through(keys, lambda missing: compute(rows[list(missing)]), len(keys))
            return unpack(list(entries), self.workers.device)

        return self.focus.veiled(features, hidden, again)

    def saliency(self, pictures: Sequence[Picture]) -> Tensor:
        """See `Backbone.saliency`. It is for a backbone of one tile, without a focus."""

        def compute(rows: Sequence[int]) -> Iterator[bytes]:
            for images in self.images([pictures[row] for row in rows]):
                yield from (each.tobytes() for each in self._runtime.saliency(images).cpu().numpy())

        keys = [f"{key} saliency" for key in self._keys(pictures, 0)]
        entries = self._cache.through(keys, compute, len(keys))
        values = np.stack([np.frombuffer(entry, np.float32) for entry in entries])
        return torch.from_numpy(values).to(self.workers.device)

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

    @property
    def _cache(self) -> Cache:
        return self._exact.cache

    def _keys(self, pictures: Sequence[Picture], turns: int) -> list[str]:
        subject = "" if self.focus.finder is None else _digest(self.focus.finder.weights)
        return [f"{self.fingerprint}{subject} {turns} {each.key}{each.scale or ''}" for each in pictures]


def _digest(values: Tensor) -> str:
    return xxhash.xxh3_64_hexdigest(values.cpu().numpy().tobytes())


def upload(pixels: Sequence[NDArray[np.uint8]], device: torch.device) -> Tensor:
    """(images, 3, height, width) in uint8, channels last in memory."""
    return torch.from_numpy(np.stack(pixels)).to(device).permute(0, 3, 1, 2)
