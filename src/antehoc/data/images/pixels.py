"""From any Pillow mode or array layout to the 8-bit RGB that a viewer would show."""

import io
import struct
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from antehoc.data.dataset import Scale
from antehoc.data.images.scaling import OVERSHOOT, eight_bit
from antehoc.errors import ImageError

NORMALISED = 5  # standard deviations that a normalised photo stays within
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


class Raster(NamedTuple):
    """An image's values as they are stored."""

    values: NDArray[Any]  # (height, width), or with up to three channels last
    alpha: NDArray[Any] | None = None
    orientation: int = 1  # as in EXIF
    doubts: tuple[str, ...] = ()  # what to warn of; each goes on from "These images"

    @classmethod
    def of(cls, values: NDArray[Any]) -> Self:
        """From grey or RGB values, with or without an alpha channel."""
        return cls(values[..., :-1], values[..., -1]) if values.shape[2:] in ((2,), (4,)) else cls(values)

    def image(self, scale: Scale | None) -> Image.Image:
        """In 8 bits. Two channels become red and green."""
        pixels = np.atleast_3d(eight_bit(self.values, scale))
        if pixels.shape[2] == 2:
            pixels = np.pad(pixels, ((0, 0), (0, 0), (0, 1)))
        image = Image.fromarray(pixels if pixels.shape[2] == 3 else pixels[..., 0])
        if self.alpha is not None:
            image.putalpha(Image.fromarray(eight_bit(self.alpha)))
        image.getexif()[ExifTags.Base.Orientation] = self.orientation
        return image


def orientation(image: Image.Image) -> int:
    try:
        return image.getexif().get(ExifTags.Base.Orientation, 1)
    except (SyntaxError, ValueError, struct.error):  # viewers show a photo whose metadata is damaged
        return 1


def upright(image: Image.Image, original: Image.Image) -> Image.Image:
    """`image` turned as the EXIF orientation of the decoded `original` says."""
    # Not ImageOps.exif_transpose, which also rewrites the metadata and fails on tags that it cannot write.
    turn = TURNS.get(orientation(original))
    return image if turn is None else image.transpose(turn)


def is_deep(image: Image.Image) -> bool:
    """Whether Pillow holds the image in more than 8 bits, which it can for grey only."""
    return image.mode.startswith(("I", "F"))


def to_rgb(image: Image.Image) -> Image.Image:
    """The image in 8-bit RGB, with white behind whatever is transparent."""
    image.load()
    if is_deep(image):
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


def checked_array(values: NDArray[Any], name: str, scale: Scale | None) -> NDArray[Any]:
    """An image array with its channels last: RGB if it has 8 bits, else with its values as they are."""
    if values.ndim == 3 and values.shape[2] not in CHANNELS and values.shape[0] in CHANNELS:
        values = values.transpose(1, 2, 0)
    shaped = values.ndim == 2 or (values.ndim == 3 and values.shape[2] in CHANNELS)
    if not shaped or not values.size or values.dtype.kind not in "buif":
        raise ImageError(
            f"{name} is an array of {values.dtype} with shape {values.shape}, not an image. "
            "Give numbers shaped (height, width), (height, width, channels) or (channels, height, width)."
        )
    signed = scale is not None and scale.black < 0
    if values.dtype.kind == "f" and not signed and -NORMALISED < values.min() < -OVERSHOOT:
        raise ImageError(
            f"{name} has negative values, so it seems to be normalised already. "
            "Give pixels from 0 to 1 or from 0 to 255: antehoc normalises them itself."
        )
    # What ToTensor made of an 8-bit image is one again, in a quarter of the memory.
    fractions = values.dtype.kind in "fb" and values.min() >= 0 and values.max() <= 1
    if values.dtype == np.uint8 or (fractions and np.allclose(eight_bit(values) / 255, values, atol=0)):
        return array_to_rgb(values)
    return values.copy()  # the caller may fill the same buffer with the next image


def array_to_rgb(values: NDArray[Any]) -> NDArray[np.uint8]:
    """(height, width, 3) pixels from a grey, RGB or RGBA array, scaled by its own values."""
    values = eight_bit(values)
    return values if values.shape[2:] == (3,) else np.asarray(to_rgb(Raster.of(values).image(None)))
