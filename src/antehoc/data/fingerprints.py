"""One look at each image: its hash, a thumbnail, and whether it decodes at all."""

from typing import NamedTuple

import numpy as np
import xxhash
from PIL import Image

from antehoc.data.dataset import Picture
from antehoc.data.images import blaming, opened, stream
from antehoc.data.pixels import to_rgb, upright
from antehoc.errors import ImageError

THUMBNAIL_SIDE = 8


class Fingerprint(NamedTuple):
    key: str
    thumbnail: bytes  # upright RGB, THUMBNAIL_SIDE squared
    short_side: int
    encoding: int  # equal for images saved in one size, format and quality


def content_key(picture: Picture) -> str:
    """A hash of the file's bytes, or of the pixels where there is no file."""
    if isinstance(picture.source, np.ndarray):
        return xxhash.xxh3_128_hexdigest(repr(picture.source.shape).encode() + picture.source.tobytes())
    digest = xxhash.xxh3_128()
    with stream(picture) as file, blaming(picture.name):
        while block := file.read(1 << 17):
            digest.update(block)
    return digest.hexdigest()


def miniature(image: Image.Image, side: int) -> Image.Image:
    """An opened image as a small upright square, in which copies of any size line up exactly."""
    # A JPEG decoded small is padded to whole pixels; the box leaves the padding out.
    _, box = image.draft(None, (4 * side, 4 * side)) or (None, None)
    return upright(to_rgb(image).resize((side, side), Image.Resampling.BILINEAR, box), image)


def fingerprint(picture: Picture) -> Fingerprint | ImageError:
    try:
        with opened(picture) as image:
            short_side = min(image.size)
            encoding = repr((sorted(image.size), image.format, getattr(image, "quantization", {}).get(0)))
            thumbnail = miniature(image, THUMBNAIL_SIDE).tobytes()
        key = content_key(picture)
    except ImageError as error:
        return ImageError(str(error))
    return Fingerprint(key, thumbnail, short_side, xxhash.xxh3_64_intdigest(encoding.encode()))
