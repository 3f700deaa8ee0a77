"""The one decoder behind training, prediction and the report."""

import io
import math
import stat
import statistics
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from antehoc.data.dataset import Picture
from antehoc.data.images.parallel import in_batches
from antehoc.data.images.pixels import Raster, array_to_rgb, is_deep, orientation, to_rgb, upright
from antehoc.data.images.rasters import (
    MissingExtraError,
    UnsupportedError,
    check_size,
    from_pillow,
    is_misread,
    read_dicom,
    read_png,
    read_tiff,
)
from antehoc.data.limits import MAX_IMAGE_BYTES, MAX_PIXELS
from antehoc.errors import AntehocError, ImageError, import_extra

# Named, because Pillow would also open PostScript, by running Ghostscript on it.
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF", "JPEG2000", "TGA")
TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
BARE_DICOM_STARTS = (b"\x08\0\0\0", b"\x08\0\x05\0", b"\x08\0\x08\0")  # old files begin with their first tag
HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"hevm", b"hevs", b"mif1", b"msf1")
LARGE = 4  # times the target size: from here on, shortcuts in shrinking no longer show
MARGIN = 1.5  # times the target size that a shortcut leaves for the bicubic filter
HEADERS_SAMPLED = 200

Size = tuple[int, int]  # width and height


class Loaded(NamedTuple):
    """An image as the network takes it."""

    pixels: NDArray[np.uint8]  # (height, width, 3)
    original_size: tuple[int, int]  # width and height, upright


def decode(picture: Picture, at_least: int | None = None) -> tuple[Image.Image, tuple[int, int]]:
    """The upright RGB image that a viewer shows, and its full width and height.

    With `at_least`, a JPEG may come back smaller, though with no side under that many pixels.
    """
    with opened(picture) as image:
        return _render(image, at_least)


def load(picture: Picture, size: Size) -> Loaded:
    """The whole image, squeezed to `size`: cropping could cut the subject away."""
    with opened(picture) as image:
        large = min(image.size) >= LARGE * max(size)
        shown, full_size = _render(image, math.ceil(MARGIN * max(size)) if large else None)
        resized = shown.resize(size, Image.Resampling.BICUBIC, reducing_gap=3 if large else None)
    return Loaded(np.array(resized), full_size)


def load_batches(
    pictures: Iterable[Picture], size: Size, batch_size: int
) -> Iterator[list[tuple[Picture, Loaded | ImageError]]]:
    """Load in order, in threads that stay one batch ahead of the caller."""
    return in_batches(partial(load, size=size), pictures, batch_size)


def typical_size(pictures: Sequence[Picture]) -> Size:
    """The median width and height of the upright images, from the headers of a sample."""
    sizes, cause = [], ""
    for picture in pictures[:: math.ceil(len(pictures) / HEADERS_SAMPLED) or 1]:
        try:
            with opened(picture) as image:
                # Pillow would decode a whole PNG to look for its orientation.
                is_sideways = image.format != "PNG" and orientation(image) > 4
                sizes.append(image.size[::-1] if is_sideways else image.size)
        except ImageError as error:
            cause = str(error)
    if not sizes:
        raise AntehocError(f"None of the images can be read. {cause}".strip())
    widths, heights = zip(*sizes, strict=True)
    return statistics.median_low(widths), statistics.median_low(heights)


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
    """The picture as a Pillow image, in its scale. What goes wrong in the block becomes an ImageError."""
    with stored(picture) as image:
        yield image.image(picture.scale) if isinstance(image, Raster) else image


@contextmanager
def stored(picture: Picture) -> Iterator[Image.Image | Raster]:
    """An image with only its header read, or the values of one that needs a scale."""
    source = picture.source
    if not isinstance(source, np.ndarray):
        with stream(picture) as file, blaming(picture.name):
            yield _open(file, scaled=picture.scale is not None)
    elif picture.scale is None or source.dtype == np.uint8:
        yield Image.fromarray(array_to_rgb(source))
    else:
        yield Raster.of(source)


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Turn the decoders' failures into an error that names the image."""
    try:
        yield
    except UnsupportedError as error:
        raise ImageError(f"{name} {error}") from error
    except MissingExtraError as error:
        raise MissingExtraError(f"{name} {error}") from error
    except UnidentifiedImageError as error:
        raise ImageError(
            f"{name} is not an image, or its header is damaged. Save it as JPEG, PNG, TIFF or WebP."
        ) from error
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise ImageError(f"{name} is over the limit of {MAX_PIXELS:,} pixels. Scale it down.") from error
    except MemoryError as error:
        raise ImageError(f"{name} does not fit into the free memory. Scale it down.") from error
    except Exception as error:  # the decoders raise nearly every built-in type on damaged files
        raise ImageError(f"{name} is truncated or damaged ({error}). Copy or download it again.") from error


def _render(image: Image.Image, at_least: int | None) -> tuple[Image.Image, tuple[int, int]]:
    width, height = image.size
    if at_least and min(width, height) >= 2 * at_least:
        image.draft(None, (at_least, at_least))
    before = image.size
    shown = upright(to_rgb(image), image)
    return shown, (width, height) if shown.size == before else (height, width)


def _open(file: IO[bytes], *, scaled: bool) -> Image.Image | Raster:
    """Without a scale, Pillow reads all that it can: saved runs were trained on what it makes of a file."""
    start = file.read(132)
    file.seek(0)
    if start[128:] == b"DICM":
        return read_dicom(file, _reader("DICOM", "pydicom", "dicom"))
    # Pillow's limit is less than a phone photo, and it has no per-call setting.
    if Image.MAX_IMAGE_PIXELS is not None:
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
    try:
        image = Image.open(file, formats=FORMATS)
    except UnidentifiedImageError:
        if start.startswith(TIFF_STARTS):
            return read_tiff(file)
        if start.startswith(BARE_DICOM_STARTS):
            return read_dicom(file, _reader("DICOM", "pydicom", "dicom"))
        if start[4:8] != b"ftyp" or start[8:12] not in HEIF_BRANDS:
            raise
        _reader("HEIF", "pillow_heif", "heif").register_heif_opener()
        image = Image.open(file, formats=["HEIF"])
    check_size(*image.size)
    if scaled and is_misread(image):
        return read_tiff(file) if image.format == "TIFF" else read_png(file, image)
    return from_pillow(image) if scaled and is_deep(image) else image


def _reader(format: str, module: str, extra: str) -> ModuleType:
    try:
        return import_extra(module, extra)
    except AntehocError as error:
        raise MissingExtraError(f"is a {format} file. {error}") from error
