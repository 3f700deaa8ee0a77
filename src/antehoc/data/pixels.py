"""From any Pillow mode or array layout to the 8-bit RGB that a viewer would show."""

import io
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from antehoc.errors import ImageError

# Sensors store 10 or 12 bits in 16 without saying so. Few steps, so that a dark image is rarely brightened.
FULL_SCALES = (2**8 - 1, 2**10 - 1, 2**12 - 1, 2**16 - 1)
OVERSHOOT = 0.2  # resampling leaves 0-1 floats a little outside their range
CHANNELS = (1, 2, 3, 4)

TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def upright(image: Image.Image, original: Image.Image) -> Image.Image:
    """`image` turned as the EXIF orientation of the decoded `original` says."""
    # Not ImageOps.exif_transpose, which also rewrites the metadata and fails on tags that it cannot write.
    try:
        turn = TURNS.get(original.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, ValueError, struct.error):  # viewers show a photo whose metadata is damaged
        return image
    return image if turn is None else image.transpose(turn)


def to_rgb(image: Image.Image) -> Image.Image:
    """The image in 8-bit RGB, with white behind whatever is transparent."""
    image.load()
    if image.mode.startswith(("I", "F")):
        values = np.asarray(image)
        grey = eight_bit(values)
        if "transparency" in image.info:
            grey[values == image.info["transparency"]] = 255
        return Image.fromarray(grey).convert("RGB")
    if image.has_transparency_data:
        layer = image.convert("RGBA")
        page = Image.new("RGB", image.size, "white")
        page.paste(layer, mask=layer)
        return page
    if image.mode == "CMYK" and image.info.get("icc_profile"):
        return _from_inks(image)
    return image if image.mode == "RGB" else image.convert("RGB")


def _from_inks(image: Image.Image) -> Image.Image:
    from PIL import ImageCms

    try:
        profile = io.BytesIO(image.info["icc_profile"])
        shown = ImageCms.profileToProfile(image, profile, ImageCms.createProfile("sRGB"), outputMode="RGB")
    except ImageCms.PyCMSError:  # editors leave an RGB profile in files that they convert
        shown = None
    return shown or image.convert("RGB")


def eight_bit(values: NDArray[Any]) -> NDArray[np.uint8]:
    """Scale to 0..255 from the range that the values are evidently in."""
    if values.dtype == np.uint8:
        return values
    scaled = np.nan_to_num(values.astype(np.float32), copy=False, posinf=0, neginf=0)
    low, high = float(scaled.min()), float(scaled.max())
    if values.dtype.kind in "fb" and low >= -OVERSHOOT and high <= 1 + OVERSHOOT:
        low, high = 0, 1
    elif low >= 0 and high <= FULL_SCALES[-1]:
        low, high = 0, next(scale for scale in FULL_SCALES if high <= scale)
    scaled -= low
    scaled *= 255 / ((high - low) or 1)
    return np.rint(scaled.clip(0, 255, out=scaled), out=scaled).astype(np.uint8)


def array_to_rgb(values: NDArray[Any], name: str) -> NDArray[np.uint8]:
    """(height, width, 3) pixels from a grey, RGB or RGBA array with its channels first or last."""
    if values.ndim == 3 and values.shape[2] not in CHANNELS and values.shape[0] in CHANNELS:
        values = values.transpose(1, 2, 0)
    shaped = values.ndim == 2 or (values.ndim == 3 and values.shape[2] in CHANNELS)
    if not shaped or not values.size or values.dtype.kind not in "buif":
        raise ImageError(
            f"{name} is an array of {values.dtype} with shape {values.shape}, not an image. "
            "Give numbers shaped (height, width), (height, width, channels) or (channels, height, width)."
        )
    if values.dtype.kind == "f" and values.min() < -OVERSHOOT:
        raise ImageError(
            f"{name} has negative values, so it seems to be normalised already. "
            "Give pixels from 0 to 1 or from 0 to 255: antehoc normalises them itself."
        )
    values = eight_bit(values)
    if values.shape[2:] == (3,):
        return values
    return np.asarray(to_rgb(Image.fromarray(values[..., 0] if values.shape[2:] == (1,) else values)))
