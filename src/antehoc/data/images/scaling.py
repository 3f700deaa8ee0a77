"""From 16-bit, signed and floating-point values to 8 bits, by one scale for a whole data set."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from antehoc.data.dataset import Scale

# Chosen for what they ignore, not tuned: a sensor's hot and dead pixels, and two odd images in forty.
ODD_PIXELS = 0.001
ODD_IMAGES = 0.05
SAMPLED_SIDE = 1024
OVERSHOOT = 0.2  # resampling leaves floats a little outside their range
# Sensors store 10 or 12 bits in 16 without saying so. Few steps, so that a dark image is rarely brightened.
FULL_SCALES = (2**8 - 1, 2**10 - 1, 2**12 - 1, 2**16 - 1)
EIGHT_BIT = Scale(0.0, 255.0)


def own_range(values: NDArray[Any]) -> Scale:
    """An image's darkest and brightest values, its odd pixels apart."""
    step = max(min(values.shape[:2]) // SAMPLED_SIDE, 1)
    sample = values[::step, ::step]
    sample = sample[np.isfinite(sample)]
    low, high = _inner_range(sample, sample, ODD_PIXELS) if sample.size else (0, 0)
    if low == high and sample.size:  # a few marks on an even ground are the content
        low, high = float(sample.min()), float(sample.max())
    return Scale(low, high, values.dtype.kind == "f")


def common_scale(ranges: Sequence[Scale]) -> Scale:
    """The scale for images with these ranges, in round numbers, which a few more images seldom move."""
    lows, highs = [each.black for each in ranges], [each.white for each in ranges]
    low, high = _inner_range(lows, highs, ODD_IMAGES)
    floats = 2 * sum(each.floats for each in ranges) > len(ranges)
    if low >= high:
        low, high = min(*lows, 0), max(*highs, 1)
    if not -OVERSHOOT * high <= low <= high / 2:  # zero is not black: CT numbers, temperatures
        step = 2.0 ** math.floor(math.log2(high - low)) / 8
        return Scale(step * math.floor(low / step), step * math.ceil(high / step), floats)
    for white in (1.0, 255.0):
        if white / 4 < high <= white * (1 + OVERSHOOT * floats):
            return Scale(0.0, white, floats)
    white = 2.0 ** math.ceil(math.log2(high))
    return Scale(0.0, white - 1 if white > 256 else white, floats)


def _inner_range(lows: Any, highs: Any, odd: float) -> tuple[float, float]:
    return float(np.quantile(lows, odd, method="higher")), float(np.quantile(highs, 1 - odd, method="lower"))


def eight_bit(values: NDArray[Any], scale: Scale | None = None) -> NDArray[np.uint8]:
    """Scale to 0..255; without a scale, from the range that the values are evidently in."""
    if values.dtype == np.uint8:
        return values
    scaled = values.astype(np.float32)
    if scale is None or _in_other_units(values, scale):
        np.nan_to_num(scaled, copy=False, posinf=0, neginf=0)
        scale = _evident_scale(scaled, floats=values.dtype.kind in "fb")
    scaled.clip(scale.black, scale.white, out=scaled)
    scaled -= scale.black
    scaled *= 255 / ((scale.white - scale.black) or 1)
    return np.rint(np.nan_to_num(scaled, copy=False), out=scaled).astype(np.uint8)


def _in_other_units(values: NDArray[Any], scale: Scale) -> bool:
    """Fractions for a scale of counts would be all black, and counts for one of fractions all white."""
    if values.dtype.kind == "b":
        return True
    if values.dtype.kind == "f" and not scale.floats and scale.white >= 255:
        return bool(values.min() >= -OVERSHOOT and values.max() <= 1 + OVERSHOOT)
    return scale.black == 0 and scale.white in (1, 255) and bool(np.median(values) > 2 * scale.white)


def _evident_scale(values: NDArray[np.float32], *, floats: bool) -> Scale:
    """Saved runs that have no scale were trained by this rule, so it must not change."""
    low, high = float(values.min()), float(values.max())
    if floats and low >= -OVERSHOOT and high <= 1 + OVERSHOOT:
        return Scale(0, 1)
    if low >= 0 and high <= FULL_SCALES[-1]:
        return Scale(0, next(full for full in FULL_SCALES if high <= full))
    return Scale(low, high)
