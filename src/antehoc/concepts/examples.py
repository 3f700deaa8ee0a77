"""The small pictures that a run keeps of each concept."""

import base64
import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from antehoc.concepts.concept import Example, Point
from antehoc.data.dataset import Dataset, Picture
from antehoc.data.images.decoding import Size, decode
from antehoc.data.images.parallel import thread_pool
from antehoc.features.geometry import Geometry, peak_positions
from antehoc.system.arrays import Floats

CROP_PIXELS = 96
CROP_SHARE = 0.36  # of a tile's shorter side
SMALLEST_CROP = 18  # fewer of the image's own pixels show nothing
CONTEXT_PIXELS = (128, 1024)  # along the image: the fewest and the most
CONTEXT_PIXELS_A_TILE = 64


class Sighting(NamedTuple):
    """One concept in one image."""

    row: int
    concept: int
    rank: int  # among the concept's examples
    activation: float
    heat: Floats


def make_examples(
    dataset: Dataset, sightings: Sequence[Sighting], concepts: int, geometry: Geometry
) -> list[tuple[Example, ...]]:
    """Each concept's examples in rank order. An image is decoded once, however many concepts it shows."""
    by_row: dict[int, list[Sighting]] = {}
    for sighting in sightings:
        by_row.setdefault(sighting.row, []).append(sighting)

    def of_image(row: int) -> list[tuple[Sighting, Example]]:
        image = decode_for_crops(dataset.pictures[row], geometry)
        name, label = dataset.pictures[row].name, dataset.label(row)
        context = thumbnail(image, image.size, geometry)
        made = []
        for each in by_row[row]:
            x, y = peak_positions(each.heat).round(4).tolist()
            heat = _encode(Image.fromarray(np.rint(255 * each.heat).astype(np.uint8)), "PNG")
            close_up = crop(image, (x, y), geometry)
            made.append(
                (each, Example(name, label, round(each.activation, 4), (x, y), close_up, context, heat))
            )
        return made

    with thread_pool() as pool:
        made = [pair for pairs in pool.map(of_image, by_row) for pair in pairs]
    examples: list[list[Example]] = [[] for _ in range(concepts)]
    for sighting, example in sorted(made, key=lambda pair: pair[0].rank):
        examples[sighting.concept].append(example)
    return [tuple(each) for each in examples]


def thumbnail(image: Image.Image, size: Size, geometry: Geometry, enlarged: float = 1) -> str:
    """A small base64 JPEG of a whole image, in the proportions of `size`."""
    along = np.clip(
        max(geometry.rows, geometry.columns) * CONTEXT_PIXELS_A_TILE,
        enlarged * CONTEXT_PIXELS[0],
        CONTEXT_PIXELS[1],
    )
    width, height = (max(round(side * along / max(size)), 1) for side in size)
    return _encode(image.resize((width, height), reducing_gap=2), "JPEG")


def crop_box(size: Size, peak: Point, tiles: tuple[int, int]) -> tuple[float, float, float, float]:
    """The square around a peak: left, top, right and bottom, in pixels. `tiles` are rows and columns."""
    tile = min(size[0] / tiles[1], size[1] / tiles[0])
    side = min(max(CROP_SHARE * tile, SMALLEST_CROP), *size)
    left, top = (
        min(max(at * length - side / 2, 0), length - side) for at, length in zip(peak, size, strict=True)
    )
    return left, top, min(left + side, size[0]), min(top + side, size[1])


def crop(image: Image.Image, peak: Point, geometry: Geometry) -> str:
    """A base64 JPEG of the square around a peak."""
    box = crop_box(image.size, peak, (geometry.rows, geometry.columns))
    return _encode(image.resize((CROP_PIXELS, CROP_PIXELS), Image.Resampling.BICUBIC, box), "JPEG")


def decode_for_crops(picture: Picture, geometry: Geometry) -> Image.Image:
    return decode(picture, round(min(geometry.rows, geometry.columns) * CROP_PIXELS / CROP_SHARE))[0]


def _encode(image: Image.Image, format: str) -> str:
    buffer = io.BytesIO()
    image.save(buffer, format, quality=80)
    return base64.b64encode(buffer.getvalue()).decode()
