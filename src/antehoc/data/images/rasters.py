"""What Pillow cannot read, or reads only in part: DICOM, scientific TIFF and 16-bit colour PNG."""

import math
from types import ModuleType
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from antehoc.data.images.pixels import Raster, orientation
from antehoc.data.images.scaling import eight_bit
from antehoc.data.limits import MAX_PIXELS
from antehoc.errors import ImageError

FIRST_PAGE = "have several pages or frames, of which only the first is read. Save the one that matters alone."
FIRST_BANDS = "have bands beyond red, green and blue, which are not read."
ALPHA_BAND = "mark their last band as transparency, and are laid on white. Remove that band if it is data."
MOST_BANDS = 32  # an array's last axis that is no longer than this is not its width


class UnsupportedError(Exception):
    """A sound file that cannot be used. The message goes on from the file's name."""


class MissingExtraError(ImageError):
    """The image is sound, but the package that reads its format is not installed."""


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise Image.DecompressionBombError


def is_misread(image: Image.Image) -> bool:
    """Whether Pillow would lose bits, a sign, bands or pages of a file that it has only opened."""
    if image.format == "PNG":
        return any(tile.args in ("RGB;16B", "RGBA;16B", "LA;16B") for tile in getattr(image, "tile", ()))
    tags = getattr(image, "tag_v2", {})
    bits = max(tags.get(ExifTags.Base.BitsPerSample, (1,)))
    if bits < 8 or tags.get(ExifTags.Base.PhotometricInterpretation) not in (0, 1, 2):  # grey or RGB
        return False
    signed = 2 in tags.get(ExifTags.Base.SampleFormat, ())
    more_bands = tags.get(ExifTags.Base.SamplesPerPixel, 1) > len(image.getbands())
    return bits > 8 or signed or more_bands or getattr(image, "is_animated", False)


def read_png(file: IO[bytes], opened: Image.Image) -> Raster:
    import imagecodecs

    turn = orientation(opened)
    file.seek(0)
    return Raster.of(imagecodecs.png_decode(file.read()))._replace(orientation=turn)


def from_pillow(image: Image.Image) -> Raster:
    """The values of a deep grey image."""
    values = np.asarray(image)
    alpha = values != image.info["transparency"] if "transparency" in image.info else None
    return Raster(values, alpha, orientation(image))


def read_tiff(file: IO[bytes]) -> Raster:
    """The first plane with all its channels, be they bands of a page or pages of their own."""
    import tifffile

    file.seek(0)
    with tifffile.TiffFile(file, _multifile=False) as tiff:  # an OME header can name other files
        series = tiff.series[0]
        page = series.keyframe
        axes = series.axes
        if axes == "QYX" and series.shape[2] <= MOST_BANDS < min(series.shape[:2]):
            axes = "YXS"  # a (height, width, bands) array, which tifffile writes a row to a page
        sizes = dict(zip(axes, series.shape, strict=True))
        check_size(sizes["X"], sizes["Y"])
        check_size(page.tilewidth, page.tilelength * page.imagedepth)
        if page.photometric not in (0, 1, 2) or series.dtype.kind not in "buif" or page.imagedepth > 1:
            raise UnsupportedError("is a TIFF of neither grey nor RGB planes. Convert it to one of these.")
        bands = sizes.get("C", 1) * sizes.get("S", 1)
        transparent = page.extrasamples[-1:] in ((1,), (2,)) and bands == page.samplesperpixel
        coloured = page.photometric == 2 and bands == page.samplesperpixel <= MOST_BANDS
        if bands - transparent > 3 and not coloured:
            raise UnsupportedError(
                f"has {bands} bands or channels, and a model takes at most three. "
                "Choose up to three, and save those as a TIFF."
            )
        values = _first_plane(tiff, axes)
        turn = page.tags.valueof("Orientation", 1)
        more_pages = len(tiff.series) > 1 or series.size > values.size

    alpha = values[..., -1] if transparent else None
    values = values[..., : min(bands - transparent, 3)]
    if page.photometric == 0:
        values = _inverted(values, page.bitspersample)
    if page.nodata:  # of maps and satellite images; a huge negative number would take up the whole scale
        values = np.where(values == page.nodata, np.nan, values)
    doubts = {
        FIRST_PAGE: more_pages,
        FIRST_BANDS: bands - transparent > 3,
        ALPHA_BAND: alpha is not None and alpha.min() < alpha.max(),
    }
    return Raster(values, alpha, turn, tuple(doubt for doubt, holds in doubts.items() if holds))


def _first_plane(tiff: Any, axes: str) -> NDArray[Any]:
    """(height, width, channels), without decoding the other slices and times."""
    series = tiff.series[0]
    if axes != series.axes:
        return series.asarray()
    outer = series.shape[: series.ndim - series.keyframe.ndim]
    numbers = np.arange(math.prod(outer)).reshape(outer)
    wanted = numbers[tuple(slice(None) if axis == "C" else 0 for axis in axes[: len(outer)])]
    pages = [tiff.asarray(key=number, series=0, squeeze=False) for number in np.ravel(wanted).tolist()]
    planes = [plane for page in pages for plane in page.reshape(series.keyframe.shaped)[:, 0]]
    return np.concatenate(planes, axis=2)


def read_dicom(file: IO[bytes], pydicom: ModuleType) -> Raster:
    """The first frame in the scanner's units. Display windows differ by file, so they are not applied."""
    file.seek(0)
    header = pydicom.dcmread(file, stop_before_pixels=True, force=True)
    if "Rows" not in header:
        raise UnsupportedError("is a DICOM file without an image, such as a report or an index. Remove it.")
    check_size(header.Columns, header.Rows)
    file.seek(0)
    values = _first_frame(pydicom.dcmread(file, force=True), pydicom)
    if header.PhotometricInterpretation == "PALETTE COLOR":
        values = eight_bit(pydicom.pixels.apply_color_lut(values, header))
    if header.PhotometricInterpretation == "MONOCHROME1":
        values = _inverted(values, header.get("BitsStored", 0))
    # Enhanced files keep the rescaling in a nested group.
    groups = header.get("SharedFunctionalGroupsSequence", [{}])[0]
    rescaling = groups.get("PixelValueTransformationSequence", [header])[0]
    values = pydicom.pixels.apply_modality_lut(values, rescaling)
    return Raster(values, doubts=(FIRST_PAGE,) if int(header.get("NumberOfFrames") or 1) > 1 else ())


def _first_frame(dataset: Any, pydicom: ModuleType) -> NDArray[Any]:
    # A file without a header names no syntax, and is uncompressed.
    syntax = dataset.file_meta.setdefault("TransferSyntaxUID", pydicom.uid.ImplicitVRLittleEndian).value
    compressed = f"is a DICOM file compressed as {syntax.name}"
    if not pydicom.pixels.get_decoder(syntax).is_available:
        raise MissingExtraError(f"{compressed}, which needs a decoder. Run: pip install python-gdcm")
    try:
        return pydicom.pixels.pixel_array(dataset, index=0)
    except RuntimeError as error:
        raise UnsupportedError(
            f"{compressed}, and is damaged or beyond the installed decoders. "
            'Save it uncompressed, or run: pip install "pylibjpeg[all]"'
        ) from error


def _inverted(values: NDArray[Any], bits: int) -> NDArray[Any]:
    """Mirrored within the stored range, so that files of either polarity share a scale."""
    return 2**bits - 1 - values if values.dtype.kind == "u" else -1 * values.astype(np.float32)
