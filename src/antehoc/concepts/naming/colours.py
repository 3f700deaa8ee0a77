"""The colour at a concept's peaks in the basic words of English, and whether it has a pattern."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import ImageOps

from antehoc.concepts.concept import Example, opened
from antehoc.system.arrays import Floats

CENTRE = 0.2  # of a crop's side: about a patch
MAJORITY = 0.5  # of those pixels
TEXTURED = 0.1  # the median step between neighbouring shades, as a share of the grey range

HUES = (
    ("red", 14),
    ("orange", 35),
    ("yellow", 68),
    ("green", 170),
    ("blue", 255),
    ("purple", 300),
    ("pink", 345),
)
COLOURS = (*(name for name, _ in HUES), "brown", "grey", "white", "black")


def colour_of(examples: Sequence[Example]) -> str | None:
    """That of most pixels in the middle of the crops, unless it is rather the colour of all around them."""
    middle, whole = (_shares(_middles(examples, side, "HSV")) for side in (CENTRE, 1))
    colour = int(middle.argmax())
    return COLOURS[colour] if middle[colour] >= max(MAJORITY, whole[colour]) else None


def is_textured(examples: Sequence[Example]) -> bool:
    """Whether the shade changes all over the middle of the crops, and not only along an edge."""
    greys = _middles(examples, 2 * CENTRE, "L")[:, ::3, ::3]
    return bool(
        np.median(np.hypot(np.diff(greys, axis=1)[:, :, 1:], np.diff(greys, axis=2)[:, 1:])) >= TEXTURED
    )


def _middles(examples: Sequence[Example], side: float, mode: str) -> Floats:
    crops = [opened(example.crop).convert("RGB").convert(mode) for example in examples]
    return (
        np.stack([np.asarray(ImageOps.crop(crop, round(crop.width * (1 - side) / 2))) for crop in crops])
        / 255
    )


def _shares(pixels: Floats) -> Floats:
    names = _names(*pixels.reshape(-1, 3).T)
    return np.bincount(names, minlength=len(COLOURS)) / len(names)


def _names(hue: Floats, saturation: Floats, value: Floats) -> NDArray[np.int64]:
    """Each pixel's place among the `COLOURS`."""
    by_hue = np.searchsorted([end for _, end in HUES], 360 * hue) % len(HUES)
    is_red, is_warm = by_hue == COLOURS.index("red"), by_hue <= COLOURS.index("yellow")
    is_dull = (saturation < 0.2) | (saturation * value < 0.11)
    exceptions = {
        "black": (value < 0.2) | (is_dull & (value < 0.3)),
        "white": is_dull & (value > 0.72),
        "grey": is_dull,
        "pink": is_red & (saturation < 0.5) & (value > 0.7),
        "brown": is_warm & (saturation * value < np.where(is_red, 0.22, 0.38)),
    }
    return np.select(list(exceptions.values()), [COLOURS.index(name) for name in exceptions], by_hue)
