"""One look at each image: its hash, a thumbnail, and whether it decodes at all."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray
from PIL import Image

from antehoc.data.dataset import Picture, Scale
from antehoc.data.images.decoding import blaming, stored, stream
from antehoc.data.images.pixels import Raster, array_to_rgb, to_rgb, upright
from antehoc.data.images.rasters import FIRST_PAGE
from antehoc.data.images.scaling import own_range

THUMBNAIL_SIDE = 8


class Fingerprint(NamedTuple):
    key: str
    thumbnail: bytes  # upright RGB, THUMBNAIL_SIDE squared
    short_side: int
    encoding: int  # equal for images saved in one size, format and quality
    is_raster: bool  # read differently with a scale than without
    range: Scale | None  # of its values, if they have more than 8 bits
    doubts: tuple[str, ...]


def content_key(picture: Picture) -> str:
    """A hash of the file's bytes, or of the pixels where there is no file."""
    if isinstance(picture.source, np.ndarray):
        pixels = picture.source if picture.scale else array_to_rgb(picture.source)
        return xxhash.xxh3_128_hexdigest(repr(pixels.shape).encode() + pixels.tobytes())
    digest = xxhash.xxh3_128()
    with stream(picture) as file, blaming(picture.name):
        while block := file.read(1 << 17):
            digest.update(block)
    return digest.hexdigest()


def miniature(image: Image.Image, side: int) -> Image.Image:
    """An opened image as a small upright square, in which copies of any size line up exactly."""
    # A JPEG decoded small is padded to whole pixels; the box leaves the padding out.
    # A HEIF's draft is another image, its thumbnail, which can be sound in a damaged file.
    drafted = None if image.format == "HEIF" else image.draft(None, (4 * side, 4 * side))
    _, box = drafted or (None, None)
    return upright(to_rgb(image).resize((side, side), Image.Resampling.BILINEAR, box), image)


def fingerprint(picture: Picture) -> Fingerprint:
    with stored(picture) as found:
        if isinstance(found, Raster):
            image, doubts = found.image(picture.scale), found.doubts
            values = None if found.values.dtype == np.uint8 else own_range(found.values)
        else:
            image, values = found, None
            paged = found.format == "TIFF" and getattr(found, "is_animated", False)
            doubts = (FIRST_PAGE,) if paged else ()
        short_side = min(image.size)
        encoding = repr((sorted(image.size), image.format, getattr(image, "quantization", {}).get(0)))
        thumbnail = miniature(image, THUMBNAIL_SIDE).tobytes()
    code = xxhash.xxh3_64_intdigest(encoding.encode())
    return Fingerprint(content_key(picture), thumbnail, short_side, code, image is not found, values, doubts)


def with_key(picture: Picture) -> Picture:
    """Known by its content, so that its features are found in the cache the next time."""
    return replace(picture, key=content_key(picture))


def as_checked(pixels: NDArray[np.uint8]) -> Picture:
    return with_key(Picture("a made image", pixels))
