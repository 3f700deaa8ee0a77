"""The pixels of checked pictures, which must still be what they were when checked."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from antehoc.data.dataset import Picture
from antehoc.data.images.decoding import Size, load
from antehoc.data.images.fingerprints import content_key
from antehoc.data.images.parallel import for_all, in_batches
from antehoc.errors import ImageError

TINY = 64  # at up to this size, a whole data set's pixels can wait in memory

Pixels = NDArray[np.uint8]  # (height, width, 3)


def pixel_batches(pictures: Sequence[Picture], size: Size, batch_size: int) -> Iterator[list[Pixels]]:
    """A batch at a time, in constant memory."""
    for batch in in_batches(partial(_reread, size=size), pictures, batch_size):
        yield [_raising(result) for _, result in batch]


def all_pixels(pictures: Sequence[Picture], size: Size) -> Iterator[Pixels]:
    """For a caller that will hold them all."""
    if max(size) <= TINY:
        return map(_raising, for_all(partial(_reread, size=size), pictures))
    return (pixels for batch in pixel_batches(pictures, size, 256) for pixels in batch)


def _reread(picture: Picture, size: Size) -> Pixels:
    pixels = load(picture, size).pixels
    if content_key(picture) != picture.key:
        raise ImageError(f"{picture.name} has changed since it was first read.")
    return pixels


def _raising(result: Pixels | ImageError) -> Pixels:
    if isinstance(result, ImageError):
        raise result
    return result
