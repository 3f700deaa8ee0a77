"""Running a frozen backbone as fast as the device allows, within its memory."""

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from typing import Any

import torch
from torch import Tensor

from antehoc.errors import is_out_of_memory
from antehoc.features.backbone import Backbone, Features
from antehoc.features.cache import Cache
from antehoc.features.frozen import frozen_copy
from antehoc.features.int8 import quantise
from antehoc.system.progress import log, report
from antehoc.system.workers import Workers

MOST_STREAMS = 16
STREAM_PIXELS = 2 * 224 * 224  # more at once falls out of a core's cache
TURNS_PER_STREAM = 8
GPU_PIXELS = 256 * 224 * 224
MOST_AT_ONCE = 512


class Runtime:
    """Call it with (images, 3, height, width) on the device. It runs a copy of the backbone."""

    def __init__(self, backbone: Backbone, workers: Workers, ranges: Tensor | None = None) -> None:
        """With the `ranges` of its layers' inputs, those compute in int8."""
        self._source, self._workers, self.ranges = backbone, workers, ranges
        on_cpu = workers.device.type == "cpu"
        self._streams = min(torch.get_num_threads(), MOST_STREAMS) if on_cpu else 1
        fitting = (STREAM_PIXELS if on_cpu else GPU_PIXELS) // backbone.size**2
        self._at_once = min(max(fitting, 1), MOST_AT_ONCE)
        tiles = self._at_once * (self._streams * TURNS_PER_STREAM if on_cpu else 1)
        self.batch_size = max(tiles // backbone.geometry.tiles, 1)
        self.fingerprint: str | None = None  # kept here for all the extractors that share it
        self._int8: Runtime | None = None

    def __getstate__(self) -> dict[str, Any]:
        """oneDNN's tensors can be neither copied nor pickled, so the backbone's copy is made again."""
        return {name: value for name, value in vars(self).items() if name != "_backbone"}

    def forget_weights(self) -> None:
        vars(self).pop("_backbone", None)
        self.fingerprint = self._int8 = None

    def __call__(self, images: Tensor, shown: Tensor | None = None) -> Features:
        tiles = self._source.cut(images, shown)
        if shown is None:
            return self._source.join(self._in_pieces(self._backbone.on_tiles, tiles))
        order = (
            tiles[1].flatten(1).sum(1).argsort()
        )  # a piece takes as long as its tile with the most patches
        results = self._in_pieces(self._backbone.on_tiles, [each[order] for each in tiles])
        return self._source.join([each[order.argsort()] for each in results])

    def saliency(self, images: Tensor) -> Tensor:
        """See `Backbone.saliency`."""
        return self._in_pieces(self._backbone.saliency, [images])[0]

    def in_int8(self, ranges: Tensor) -> "Runtime":
        """The last one is kept, since quantising takes as long as ten images."""
        if self._int8 is None or self._int8.ranges is None or not self._int8.ranges.equal(ranges):
            self._int8 = Runtime(self._source, self._workers, ranges)
        return self._int8

    @cached_property
    def cache(self) -> Cache:
        """One for all the extractors that share it, since each would measure the folder anew."""
        return Cache()

    @cached_property
    def _backbone(self) -> Backbone:
        device, dtype = self._workers.device, self._workers.dtype
        if self.ranges is None:
            return frozen_copy(self._source, device, dtype)
        backbone = frozen_copy(self._source, device, torch.float32)
        quantise(backbone, self.ranges, dtype)
        return backbone

    def _in_pieces(self, work: Callable[..., Sequence[Tensor]], tiles: Sequence[Tensor]) -> list[Tensor]:
        def run(*pieces: Tensor) -> Sequence[Tensor]:
            with torch.no_grad(), self._workers.autocast():
                return work(*pieces)

        while True:
            at_once = min(self._at_once, math.ceil(len(tiles[0]) / self._streams))  # no stream stays idle
            pieces = [each.split(at_once) for each in tiles]
            parallel = self._streams > 1 and len(pieces[0]) > 1
            try:
                results = []
                for result in (
                    _stream_pool(self._streams).map(run, *pieces) if parallel else map(run, *pieces)
                ):
                    results.append(result)
                    report()
                return [torch.cat(parts) for parts in zip(*results, strict=True)]
            except RuntimeError as error:
                if self._at_once == 1 or not is_out_of_memory(error):
                    raise
                self._at_once //= 2
                log.warning("Memory ran out; going on with %d images at a time.", self._at_once)


@cache
def _stream_pool(streams: int) -> ThreadPoolExecutor:
    """Threads that divide PyTorch's cores among them.

    Cores that share one operator wait for each other at its end, so one busy core stalls them all.
    With its own few images, each runs at its own pace and within its own cache.
    """
    cores = torch.get_num_threads()
    started = threading.Barrier(streams)

    def claim_cores(_: int) -> None:
        torch.get_num_threads()  # a thread's first call sets it up, which would undo the next line
        torch.set_num_threads(max(cores // streams, 1))
        started.wait()

    pool = ThreadPoolExecutor(streams)
    list(pool.map(claim_cores, range(streams)))
    torch.set_num_threads(cores)  # also the default of threads to come
    return pool
