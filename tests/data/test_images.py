import io
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from antehoc.data.dataset import Picture
from antehoc.data.images.decoding import decode, load, load_batches, opened, typical_size
from antehoc.data.images.inputs import as_pictures, is_single
from antehoc.errors import AntehocError, ImageError

GREY = np.arange(256, dtype=np.uint8).reshape(16, 16)


def encoded(image, kind, **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return Picture(f"sample.{kind}", buffer.getvalue())


def gap(a, b):
    return np.abs(np.asarray(a, dtype=float) - np.asarray(b, dtype=float)).mean()


def png_header(width, height):
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n\0\0\0\r" + header + struct.pack(">I", zlib.crc32(header)) + b"\0\0\0\0IDAT"


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "PPM"])
def test_common_formats_show_the_photo(photo, kind):
    image, size = decode(encoded(photo(0, (96, 80)), kind))
    assert size == (96, 80)
    assert gap(image, photo(0, (96, 80))) < 12


def test_heif_shows_the_photo(photo):
    pillow_heif = pytest.importorskip("pillow_heif")
    buffer = io.BytesIO()
    pillow_heif.from_pillow(photo(0, (96, 80))).save(buffer, quality=90)
    assert gap(decode(Picture("a.heic", buffer.getvalue()))[0], photo(0, (96, 80))) < 8


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_once(photo, kind, orientation):
    stored = photo(0, (96, 80))
    stored.getexif()[0x0112] = orientation
    expected = ImageOps.exif_transpose(stored)
    image, size = decode(encoded(stored, kind, exif=stored.getexif()))
    assert size == expected.size
    assert gap(image, expected) < 12


@pytest.mark.parametrize(
    "values",
    [GREY.astype(np.uint16) * 257, GREY.astype(np.uint16) * 16, GREY.astype(np.float32) / 255],
    ids=["16-bit", "12-in-16-bit", "float"],
)
def test_deep_images_keep_their_tones(values):
    assert gap(decode(encoded(Image.fromarray(values), "TIFF"))[0].convert("L"), GREY) < 1


@pytest.mark.parametrize("mode", ["CMYK", "LAB"])
def test_other_colour_spaces(photo, mode):
    assert gap(decode(encoded(photo(0).convert(mode), "TIFF"))[0], photo(0)) < 4


def test_transparent_pixels_are_white():
    assert decode(encoded(Image.new("RGBA", (4, 4), (255, 0, 0, 0)), "PNG"))[0].getpixel((0, 0)) == (255,) * 3


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(1, 127), st.integers(1, 640), st.sampled_from(["JPEG", "PNG"]))
def test_loading_equals_a_plain_resize_of_the_whole_image(width, height, kind):
    noise = np.random.default_rng(0).integers(0, 256, (height, width, 3), dtype=np.uint8)
    picture = encoded(Image.fromarray(noise), kind)
    plain = Image.open(io.BytesIO(picture.source)).convert("RGB").resize((32, 32), Image.Resampling.BICUBIC)
    pixels, size = load(picture, (32, 32))
    assert size == (width, height)
    np.testing.assert_array_equal(pixels, plain)


def test_a_large_jpeg_is_decoded_small_and_keeps_its_size(photo):
    picture = encoded(photo(0, (1200, 800)), "JPEG")
    image, size = decode(picture, at_least=100)
    assert (image.size, size) == ((150, 100), (1200, 800))
    assert gap(load(picture, (64, 64)).pixels, decode(picture)[0].resize((64, 64))) < 2


@pytest.mark.filterwarnings("error::PIL.Image.DecompressionBombWarning")
def test_errors_name_the_file_and_the_cause(photo, tmp_path):
    whole = encoded(photo(0, (200, 200)), "JPEG").source
    causes = {
        "does not exist": tmp_path / "gone.jpg",
        "not a file": tmp_path,
        "empty": b"",
        "truncated": whole[: len(whole) // 2],
        "not an image": b"<html>404</html>",
        "250,000,000 pixels": png_header(16_000, 16_000),
        "no longer at hand": None,
    }
    for cause, source in causes.items():
        with pytest.raises(ImageError, match=rf"x\.jpg .*{cause}"):
            decode(Picture("x.jpg", source))


@pytest.mark.filterwarnings("error")
def test_a_200_megapixel_photo_is_within_the_limit():
    with opened(Picture("phone.png", png_header(16_320, 12_240))) as image:
        assert image.size == (16_320, 12_240)


def test_batches_are_lazy_ordered_and_survive_a_bad_image():
    drawn = []

    def endless():
        while True:
            drawn.append(number := len(drawn))
            yield Picture(str(number), b"" if number == 1 else np.full((4, 4, 3), number, np.uint8))

    first = next(load_batches(endless(), (8, 8), 3))
    assert [picture.name for picture, _ in first] == ["0", "1", "2"]
    assert isinstance(first[1][1], ImageError)
    assert (first[2][1].pixels == 2).all()
    assert len(drawn) <= 9


def test_typical_size_is_the_median(photo):
    pictures = [encoded(photo(0, size), "PNG") for size in [(8, 8), (20, 80), (90, 90)]]
    assert typical_size([*pictures, Picture("bad", b"")]) == (20, 80)


def test_every_array_layout_gives_the_same_pixels(photo):
    pixels = np.asarray(photo(0))
    forms = [photo(0), pixels, pixels.transpose(2, 0, 1) / 255, pixels.astype(np.uint16) * 257]
    forms += [np.asarray(photo(0).convert("RGBA")), pixels.astype(float), encoded(photo(0), "PNG").source]
    assert all(map(is_single, forms))
    batch = np.stack([pixels] * 2)
    assert not is_single(batch)
    pictures = list(as_pictures([*forms, batch]))
    assert len({picture.name for picture in pictures}) == len(forms) + 2
    for picture in pictures:
        np.testing.assert_array_equal(decode(picture)[0], pixels)


@pytest.mark.parametrize("bad", [np.zeros((5, 5, 0)), np.full((8, 8, 3), -2.0), np.zeros(7), 3, None])
def test_what_is_no_image_is_refused(bad):
    with pytest.raises(AntehocError):
        list(as_pictures(bad))


def test_folders_are_walked_in_order_without_junk(tree):
    root = tree("b/2.PNG", "a.png", "._a.png", "__MACOSX/a.png", "none/x.txt")
    (root / "b" / "loop").symlink_to(root)
    assert [p.source for p in as_pictures([root, root / "gone.jpg"])] == [
        root / name for name in ("a.png", "b/2.PNG", "gone.jpg")
    ]
    with pytest.raises(AntehocError, match="holds no images"):
        list(as_pictures(root / "none"))


def test_reading_imports_nothing_heavy():
    code = "import sys, antehoc.data.readers.sources, antehoc.data.checking; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "pandas", "scipy", "sklearn"} & set(modules.split())
