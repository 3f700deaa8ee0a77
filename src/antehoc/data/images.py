"""The one decoder behind training, prediction and the report."""

import functools
import io
import math
import stat
import statistics
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from antehoc.data.dataset import Picture
from antehoc.data.limits import MAX_IMAGE_BYTES, MAX_PIXELS
from antehoc.data.parallel import in_batches
from antehoc.data.pixels import to_rgb, upright
from antehoc.errors import AntehocError, ImageError

# Named, because Pillow would also open PostScript, by running Ghostscript on it.
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF", "JPEG2000", "TGA")
LARGE = 4  # times the target size: from here on, shortcuts in shrinking no longer show
MARGIN = 1.5  # times the target size that a shortcut leaves for the bicubic filter
HEADERS_SAMPLED = 200


class Loaded(NamedTuple):
    """An image as the network takes it."""

    pixels: NDArray[np.uint8]  # (size, size, 3)
    original_size: tuple[int, int]  # width and height, upright


def decode(picture: Picture, at_least: int | None = None) -> tuple[Image.Image, tuple[int, int]]:
    """The upright RGB image that a viewer shows, and its full width and height.

    With `at_least`, a JPEG may come back smaller, though with no side under that many pixels.
    """
    with opened(picture) as image:
        return _render(image, at_least)


def load(picture: Picture, size: int) -> Loaded:
    """The whole image, squeezed to a square: cropping could cut the subject away."""
    with opened(picture) as image:
        large = min(image.size) >= LARGE * size
        shown, full_size = _render(image, math.ceil(MARGIN * size) if large else None)
        square = shown.resize((size, size), Image.Resampling.BICUBIC, reducing_gap=3 if large else None)
    return Loaded(np.array(square), full_size)


def load_batches(
    pictures: Iterable[Picture], size: int, batch_size: int
) -> Iterator[list[tuple[Picture, Loaded | ImageError]]]:
    """Load in order, in threads that stay one batch ahead of the caller."""

    def attempt(picture: Picture) -> tuple[Picture, Loaded | ImageError]:
        try:
            return picture, load(picture, size)
        except ImageError as error:
            return picture, ImageError(str(error))  # a fresh one, whose traceback holds no pixels

    return in_batches(attempt, pictures, batch_size)


def typical_side(pictures: Sequence[Picture]) -> int:
    """The median side of a square with an image's area, from the headers of a sample."""
    sides = []
    for picture in pictures[:: math.ceil(len(pictures) / HEADERS_SAMPLED) or 1]:
        with suppress(ImageError), opened(picture) as image:
            sides.append(math.sqrt(image.width * image.height))
    if not sides:
        raise AntehocError("None of the images can be read. Check that the files are images, and whole.")
    return round(statistics.median(sides))


@contextmanager
def stream(picture: Picture) -> Iterator[IO[bytes]]:
    """The encoded bytes of a picture that is a file or was one."""
    source = picture.source
    if isinstance(source, bytes):
        _check_length(picture, len(source))
        yield io.BytesIO(source)
        return
    if not isinstance(source, Path):
        raise ImageError(f"{picture.name} was given in memory and is no longer at hand. Pass the data again.")
    try:
        status = source.stat()
        if not stat.S_ISREG(status.st_mode):
            raise ImageError(f"{picture.name} is not a file. Give the path of an image.")
        _check_length(picture, status.st_size)
        file = source.open("rb")
    except FileNotFoundError as error:
        raise ImageError(f"{picture.name} does not exist. It was looked for at {source}.") from error
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise ImageError(f"{picture.name} cannot be opened: {cause}. Check its path and rights.") from error
    with file:
        yield file


def _check_length(picture: Picture, length: int) -> None:
    if not length:
        raise ImageError(f"{picture.name} is an empty file. Copy or download it again.")
    if length > MAX_IMAGE_BYTES:
        raise ImageError(f"{picture.name} is over the limit of {MAX_IMAGE_BYTES >> 30} GiB. Scale it down.")


@contextmanager
def opened(picture: Picture) -> Iterator[Image.Image]:
    """The image with only its header read. Whatever goes wrong in the block becomes an ImageError."""
    if isinstance(picture.source, np.ndarray):
        yield Image.fromarray(picture.source)
        return
    with stream(picture) as file, blaming(picture.name):
        image = _open(file)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        yield image


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Turn Pillow's failures into an error that names the image."""
    try:
        yield
    except UnidentifiedImageError as error:
        raise ImageError(
            f"{name} is not an image, or its header is damaged. Save it as JPEG, PNG, TIFF or WebP."
        ) from error
    except Image.DecompressionBombError as error:
        raise ImageError(f"{name} is over the limit of {MAX_PIXELS:,} pixels. Scale it down.") from error
    except MemoryError as error:
        raise ImageError(f"{name} does not fit into the free memory. Scale it down.") from error
    except Exception as error:  # the decoders raise nearly every built-in type on damaged files
        raise ImageError(f"{name} is truncated or damaged ({error}). Copy or download it again.") from error


def _render(image: Image.Image, at_least: int | None) -> tuple[Image.Image, tuple[int, int]]:
    width, height = image.size
    if at_least and min(width, height) >= 2 * at_least:
        image.draft(None, (at_least, at_least))
    stored = image.size
    shown = upright(to_rgb(image), image)
    return shown, (width, height) if shown.size == stored else (height, width)


def _open(file: IO[bytes]) -> Image.Image:
    _lift_pillow_limit()
    try:
        return Image.open(file, formats=FORMATS)
    except UnidentifiedImageError:
        _register_heif()
        return Image.open(file, formats=["HEIF"])


@functools.cache
def _lift_pillow_limit() -> None:
    # Pillow refuses at twice its limit, by default less than a phone photo, and has no per-call setting.
    if Image.MAX_IMAGE_PIXELS is not None:
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS // 2)
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


@functools.cache
def _register_heif() -> None:
    import pillow_heif

    pillow_heif.register_heif_opener()
