"""Running a network fast: features through the cache, and its outputs as arrays."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
import xxhash
from numpy.typing import NDArray
from torch import Tensor

from antehoc.data.dataset import Picture
from antehoc.data.images.batches import pixel_batches
from antehoc.errors import is_out_of_memory
from antehoc.features.backbone import Backbone, Features
from antehoc.features.cache import Cache
from antehoc.features.frozen import frozen_copy
from antehoc.features.streams import stream_count, stream_pool
from antehoc.model.network import ConceptNet
from antehoc.system.arrays import Arrays
from antehoc.system.progress import log, track
from antehoc.system.workers import Workers

PREPROCESSING = "whole image, bicubic"  # part of every cache key: change it along with data/images.py
LARGEST_HALF = 65_504
STREAM_PIXELS = 2 * 224 * 224  # more at once falls out of a core's cache
TURNS_PER_STREAM = 8
CPU_HEAD_BATCH = 32
GPU_BATCH_PIXELS = 256 * 224 * 224


class Outputs(NamedTuple):
    """A `ConceptOutput` as arrays."""

    logits: NDArray[np.float32]
    concept_logits: NDArray[np.float32]
    reference_logits: NDArray[np.float32]
    activations: NDArray[np.float32]
    weights: NDArray[np.float32]  # (images, classes, concepts); a view that repeats shared weights
    bias: NDArray[np.float32]
    maps: NDArray[np.float32]  # empty unless asked for


Batch = TypeVar("Batch", Features, Outputs)


class Engine:
    """A network on a device. Make a new one after the backbone's weights have changed."""

    def __init__(self, net: ConceptNet, workers: Workers) -> None:
        self.net = net.to(workers.device).eval()
        self.workers = workers
        self.size = net.backbone.size
        self._streams = stream_count() if workers.device.type == "cpu" else 0
        self._at_once = min(
            max((STREAM_PIXELS if self._streams else GPU_BATCH_PIXELS) // self.size**2, 1), 512
        )
        self.batch_size = self._at_once * (self._streams * TURNS_PER_STREAM or 1)

    @torch.no_grad()
    def read_pixels(self, pixels: Sequence[NDArray[np.uint8]], *, maps: bool) -> Outputs:
        """The outputs for (size, size, 3) images."""
        images = upload(pixels, self.workers.device)
        return self._read(self.run_backbone(images), images, maps)

    def read(self, pictures: Sequence[Picture], *, maps: bool = False) -> Iterator[Outputs]:
        """The outputs for checked pictures, a batch at a time."""
        if self.net.second_backbone is None:
            return (self._read(features, None, maps) for features in self.features(pictures))
        return (
            self.read_pixels(batch, maps=maps)
            for batch in pixel_batches(pictures, self.size, self.batch_size)
        )

    def collect(self, pictures: Sequence[Picture], *fields: str) -> list[NDArray[np.float32]]:
        """The named fields of the readings of all the pictures, worked out by all processes."""
        columns = self.tally(pictures, lambda each, _: {name: getattr(each, name) for name in fields})
        return list(columns.values())

    def tally(self, pictures: Sequence[Picture], keep: Callable[[Outputs, slice], Arrays]) -> Arrays:
        """What `keep` makes of each batch of readings and its rows, worked out by all processes."""
        return {name: column.numpy() for name, column in self._gather(pictures, self.read, keep).items()}

    def features(self, pictures: Sequence[Picture], turns: int = 0) -> Iterator[Features]:
        """Features of checked pictures, turned by quarter turns, from the cache where it has them."""
        keys = [f"{self._fingerprint} {turns} {each.key}{each.scale or ''}" for each in pictures]
        cached = [key in self._cache for key in keys]
        missing = [picture for picture, hit in zip(pictures, cached, strict=True) if not hit]
        fresh = track(self._compute(missing, turns), "Looking at the images", len(missing))

        rows, columns, width = self.net.backbone.shape
        step = CPU_HEAD_BATCH if self._streams else self.batch_size
        with self._cache.writing(step) as put:

            def tokens(picture: Picture, key: str, hit: bool) -> NDArray[np.float16]:
                if hit and (stored := self._cache.get(key)) is not None:
                    return np.frombuffer(stored, np.float16)
                computed = next(self._compute([picture], turns) if hit else fresh)
                put(key, computed.tobytes())
                return computed

            each = map(tokens, pictures, keys, cached)
            while batch := list(islice(each, step)):
                flat = torch.from_numpy(np.stack(batch)).to(self.workers.device)
                stacked = flat.view(len(batch), -1, width)
                yield Features(stacked[:, 0], stacked[:, 1:].unflatten(1, (rows, columns)))
        next(fresh, None)  # ends the progress bar and the decoding threads

    def pooled(self, pictures: Sequence[Picture], turns: int = 0) -> Tensor:
        """The pooled features of all the pictures, (images, width)."""
        if not pictures:
            return torch.zeros(0, self.net.backbone.width, device=self.workers.device)
        return self.condense(pictures, lambda features, _: features.pooled.float(), turns)

    @torch.no_grad()
    def condense(
        self, pictures: Sequence[Picture], keep: Callable[[Features, slice], Tensor], turns: int = 0
    ) -> Tensor:
        """What `keep` makes of each batch of features and its rows, worked out by all processes."""
        columns = self._gather(
            pictures, lambda some: self.features(some, turns), lambda each, rows: {"kept": keep(each, rows)}
        )
        return columns["kept"].to(self.workers.device)

    def _gather(
        self,
        pictures: Sequence[Picture],
        batches: Callable[[Sequence[Picture]], Iterator[Batch]],
        keep: Callable[[Batch, slice], Mapping[str, Any]],
    ) -> dict[str, Tensor]:
        def work(rows: Sequence[int]) -> list[dict[str, Tensor]]:
            columns: dict[str, Tensor] = {}
            done = 0
            for batch in batches([pictures[row] for row in rows]):
                count = len(batch[0])
                for name, kept in keep(batch, slice(rows[done], rows[done] + count)).items():
                    part = torch.as_tensor(kept)
                    # Filled in place: thousands of small parts would pin the freed memory between them.
                    if not done:
                        columns[name] = torch.empty(len(rows), *part.shape[1:], dtype=part.dtype)
                    columns[name][done : done + count] = part
                done += count
            return [columns] if done else []

        shares = self.workers.share(range(len(pictures)), work)
        if len(shares) == 1:  # joining would copy it
            return shares[0]
        return {name: torch.cat([share[name] for share in shares]) for name in shares[0]}

    @cached_property
    def _cache(self) -> Cache:
        return Cache()

    @cached_property
    def _backbone(self) -> Backbone:
        return frozen_copy(self.net.backbone, self.workers.device, self.workers.dtype)

    @cached_property
    def _fingerprint(self) -> str:
        backbone = self.net.backbone
        digest = xxhash.xxh3_128(f"{PREPROCESSING} {self.size} {self.workers.dtype} {backbone}".encode())
        for value in backbone.state_dict().values():
            digest.update(value.cpu().contiguous().numpy().data)
        if not type(backbone.body).__module__.startswith("timm."):
            # A user's module can change its code and keep its weights: its output gives that away.
            noise = np.random.default_rng(0).integers(256, size=(self.size, self.size, 3), dtype=np.uint8)
            digest.update(
                self.run_backbone(upload([noise], self.workers.device))
                .patches.float()
                .cpu()
                .numpy()
                .tobytes()
            )
        return digest.hexdigest()

    def _compute(self, pictures: Sequence[Picture], turns: int) -> Iterator[NDArray[np.float16]]:
        for pixels in pixel_batches(pictures, self.size, self.batch_size):
            pooled, patches = self.run_backbone(upload(pixels, self.workers.device).rot90(turns, (2, 3)))
            tokens = torch.cat([pooled[:, None], patches.flatten(1, 2)], 1).half()
            yield from tokens.clamp(-LARGEST_HALF, LARGEST_HALF).flatten(1).cpu().numpy()

    def run_backbone(self, images: Tensor) -> Features:
        """Features of images on the device, past the cache."""
        backbone = self._backbone

        def run(some: Tensor) -> Features:
            with torch.no_grad(), self.workers.autocast():
                return backbone(some)

        while True:
            pieces = images.split(self._at_once)
            parallel = self._streams > 1 and len(pieces) > 1
            try:
                parts = list(stream_pool(self._streams).map(run, pieces) if parallel else map(run, pieces))
                return Features(*(torch.cat(column) for column in zip(*parts, strict=True)))
            except RuntimeError as error:
                if self._at_once == 1 or not is_out_of_memory(error):
                    raise
                self._at_once //= 2
                log.warning("Memory ran out; going on with %d images at a time.", self._at_once)

    @torch.no_grad()
    def _read(self, features: Features, images: Tensor | None, maps: bool) -> Outputs:
        with self.workers.autocast():  # for SENN's second backbone; the heads keep to fp32
            output = self.net.from_features(features, images, maps)
        arrays = {
            name: np.zeros(0, np.float32) if value is None else value.detach().cpu().numpy()
            for name, value in output._asdict().items()
        }
        arrays["weights"] = np.broadcast_to(
            arrays["weights"], (len(output.logits), *output.weights.shape[1:])
        )
        return Outputs(**arrays)


def upload(pixels: Sequence[NDArray[np.uint8]], device: torch.device) -> Tensor:
    """(images, 3, size, size) in uint8, channels last in memory."""
    return torch.from_numpy(np.stack(pixels)).to(device).permute(0, 3, 1, 2)
