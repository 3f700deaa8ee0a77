import io
import sys
import warnings

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from antehoc.config import DataOptions
from antehoc.data.checking import check
from antehoc.data.dataset import Picture, Scale
from antehoc.data.heldout import new_test_split
from antehoc.data.images.decoding import decode, typical_size
from antehoc.data.images.inputs import as_pictures
from antehoc.data.presence import relocated
from antehoc.data.readers.sources import read_dataset
from antehoc.errors import AntehocError, ImageError

TWELVE_BIT = Scale(0, 4095)
RAMP = np.linspace(0, 1, 48 * 40).reshape(48, 40)


def tiff(values, **options):
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, values, **options)
    return buffer.getvalue()


def dicom(values, kind="MONOCHROME2", **tags):
    pydicom = pytest.importorskip("pydicom")
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    dataset.set_pixel_data(values, kind, 8 if values.dtype == np.uint8 else 12)
    dataset.update(tags)
    buffer = io.BytesIO()
    dataset.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()


def checked(images):
    return check(read_dataset((images, ["a"] * len(images))))


def shown(image, scale):
    return np.asarray(decode(*as_pictures(image, scale))[0], dtype=int)


def warned(dataset):
    return " ".join(note.message for note in dataset.notes if note.kind == "warning")


@pytest.mark.parametrize("form", [tiff, np.array, Image.fromarray])
@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        ("u2", 0, 3800),
        ("u2", 29_000, 31_000),
        ("i2", -1000, 2000),
        ("u4", 0, 1e6),
        ("f4", 0, 1e-3),
        ("f8", -50, 70),
    ],
)
def test_one_scale_keeps_brightness_whatever_a_hot_pixel_or_an_odd_image_holds(form, dtype, low, high):
    images = [(low + RAMP * (high - low) * gain).astype(dtype) for gain in [0.25, 0.5, *[1] * 8]]
    scale = checked([form(each) for each in images]).scale
    dim, bright = (shown(form(images[row]), scale) for row in (0, -1))
    assert np.ptp(bright) > 127
    assert np.ptp(dim) == pytest.approx(np.ptp(bright) / 4, abs=2)

    for each in images:
        each[5, 5] = 2 * high
    odd = (RAMP * high + high).astype(dtype)
    assert checked([form(each) for each in [odd, *images[::-1]]]).scale == scale
    assert (shown(form(images[-1]), scale) != bright).sum() <= 3


def test_only_training_images_set_the_scale_and_new_data_follows_it(tmp_path):
    for name, gain in {"train/a/1": 4000, "train/b/1": 3000, "test/a/1": 60_000, "test/b/1": 50_000}.items():
        (tmp_path / name).parent.mkdir(parents=True)
        Image.fromarray((RAMP * gain).astype("u2")).save(tmp_path / f"{name}.png")
    dataset = check(read_dataset(tmp_path))
    assert "2 of the images, such as test/a/1.png, are far darker or brighter" in warned(dataset)
    new = new_test_split(tmp_path / "test", None, DataOptions(), dataset)
    moved = relocated(dataset, tmp_path, DataOptions())
    assert {picture.scale for each in (dataset, new, moved) for picture in each.pictures} == {TWELVE_BIT}


def test_eight_bit_images_get_no_scale_and_ignore_one(photo):
    pixels = np.asarray(photo(0))
    assert checked([photo(0), tiff(pixels), (pixels / 255).astype("f4")]).scale is None
    np.testing.assert_array_equal(shown(tiff(pixels), TWELVE_BIT), pixels)


def test_fractions_and_counts_are_not_mistaken_for_each_other():
    counts = (RAMP * 4095).astype("u2")
    assert np.abs(shown(RAMP, TWELVE_BIT) - shown(counts, Scale(0, 1, floats=True))).max() <= 1


COLOUR_FILES = {
    "png": imagecodecs.png_encode,
    "tiff": tiff,
    "lzw": lambda values: tiff(values, compression="lzw", predictor=True, byteorder=">"),
    "tiled": lambda values: tiff(values, tile=(16, 16), bigtiff=True),
    "float": lambda values: tiff(values.astype("f4"), photometric="rgb"),
    "bands": lambda values: tiff(values, photometric="minisblack", planarconfig="contig"),
    "planes": lambda values: tiff(
        np.moveaxis(values, 2, 0), photometric="minisblack", planarconfig="separate"
    ),
    "imagej": lambda values: tiff(np.moveaxis(values, 2, 0), imagej=True, metadata={"axes": "CYX"}),
    "ome": lambda values: tiff(np.moveaxis(values, 2, 0), ome=True, metadata={"axes": "CYX"}),
    "turned": lambda values: tiff(np.rot90(values), extratags=[(274, "H", 1, 6)]),
    "opaque": lambda values: imagecodecs.png_encode(np.insert(values, 3, 65_535, axis=2)),
}


@pytest.mark.parametrize("kind", COLOUR_FILES)
def test_twelve_bit_colour_looks_like_the_photo(photo, kind):
    pixels = np.asarray(photo(0, (48, 40)))
    dataset = checked([COLOUR_FILES[kind](pixels.astype("u2") * 16)])
    assert dataset.notes == ()
    assert np.abs(shown(dataset.pictures[0], dataset.scale) - pixels).max() <= 1


def test_a_deep_file_opened_with_pillow_is_read_in_full(photo, tmp_path):
    pixels = np.asarray(photo(0))
    tifffile.imwrite(tmp_path / "a.tif", pixels.astype("u2") * 16)
    with Image.open(tmp_path / "a.tif") as image:
        assert np.abs(shown(image, TWELVE_BIT) - pixels).max() <= 1


def test_without_a_scale_the_pixels_are_those_that_saved_runs_were_trained_on(photo):
    pixels = np.asarray(photo(0))
    for kind in ("png", "tiff"):
        np.testing.assert_array_equal(shown(COLOUR_FILES[kind](pixels.astype("u2") * 16), None), pixels // 16)
    np.testing.assert_array_equal(shown(COLOUR_FILES["imagej"](pixels), None), pixels[..., [0, 0, 0]])
    assert shown(tiff((RAMP * 4300).astype("u2")), None).max() == 17


def test_the_first_slice_of_a_stack_is_read_with_all_its_channels_and_a_warning():
    stack = np.random.default_rng(0).integers(256, size=(4, 2, 40, 48), dtype=np.uint8)
    dataset = checked([tiff(stack, imagej=True, metadata={"axes": "ZCYX"})])
    assert "only the first is read" in warned(dataset)
    np.testing.assert_array_equal(shown(dataset.pictures[0], dataset.scale)[..., :2], np.dstack(stack[0]))


@pytest.mark.parametrize("options", [{}, {"planarconfig": "contig"}])
def test_five_bands_are_refused_for_being_five(options):
    with pytest.raises(AntehocError, match="has 5 bands"):
        checked([tiff(np.zeros((40, 48, 5), "u2"), photometric="minisblack", **options)])


def test_missing_values_do_not_take_up_the_scale():
    values = np.where(RAMP < 0.2, -9999, RAMP).astype("f4")
    images = [tiff(values, extratags=[(42113, "s", 0, "-9999")]), tiff(np.where(RAMP < 0.2, np.nan, RAMP))]
    assert checked(images).scale == Scale(0, 1, floats=True)


def test_dicom_is_rescaled_and_inverted_whatever_its_name():
    counts = (RAMP * 2000).astype("u2")
    files = [
        dicom(counts, RescaleSlope=1, RescaleIntercept=-1000),
        dicom(counts // 2, RescaleSlope=2, RescaleIntercept=-1000),
        dicom(counts.astype("i2") - 1000),
        dicom(4095 - counts, "MONOCHROME1", RescaleSlope=1, RescaleIntercept=-1000),
    ]
    scale = checked(files).scale
    assert (scale.black, scale.white) == (-1024, 1024)
    for file in files:
        assert np.abs(shown(file, scale) - shown(counts - 1000.0, scale)).max() <= 1


def test_dicom_without_a_preamble_is_read():
    whole = dicom((RAMP * 4095).astype("u2"), SpecificCharacterSet="ISO_IR 100")
    bare = whole[whole.index(b"\x08\0\x05\0") :]
    np.testing.assert_array_equal(shown(bare, TWELVE_BIT), shown(whole, TWELVE_BIT))


def test_colour_dicom_gives_its_first_frame(photo):
    frames = np.stack([photo(0), photo(1)])
    dataset = checked([dicom(frames, "RGB")])
    assert "only the first is read" in warned(dataset)
    np.testing.assert_array_equal(shown(dataset.pictures[0], dataset.scale), frames[0])


def test_the_pixel_limit_holds_for_every_reader():
    content = io.BytesIO(tiff(np.zeros((8, 8), "f2")))
    with tifffile.TiffFile(content) as file:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            file.pages[0].tags[tag].overwrite(20_000)
    for file in (content.getvalue(), dicom(np.zeros((8, 8), "u2"), Rows=20_000, Columns=20_000)):
        with pytest.raises(ImageError, match="over the limit"):
            shown(file, TWELVE_BIT)


@pytest.mark.parametrize(
    ("module", "extra", "content"),
    [("pydicom", "dicom", bytes(128) + b"DICM"), ("pillow_heif", "heif", b"\0\0\0\x18ftypheic" + bytes(20))],
    ids=["dicom", "heif"],
)
def test_a_missing_extra_is_named_and_stops_the_training(photo, monkeypatch, module, extra, content):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(AntehocError, match=rf"1 of the 2 images.* {extra.upper()} file.*\[{extra}\]"):
        checked([photo(0), content])
    with pytest.raises(AntehocError, match="pip install"):
        typical_size([Picture("x", content)])
    with pytest.raises(ImageError, match="is not an image"):
        shown(b"\0\0\0\x18ftypmp42" + bytes(20), None)


def test_decoding_leaves_the_warning_filters_alone(photo):
    before = list(warnings.filters)
    shown(tiff(np.asarray(photo(0))), None)
    assert warnings.filters == before
