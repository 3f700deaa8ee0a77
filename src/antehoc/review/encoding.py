"""Arrays, pictures and records as text that can stand inside a page."""

import base64
import io
import json
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from antehoc.system.arrays import Floats

Json = dict[str, Any]


def packed(values: ArrayLike, dtype: str) -> str:
    """The values' bytes in row order, as base64."""
    return base64.b64encode(np.asarray(values, dtype=dtype).tobytes()).decode()


def floats(values: Floats) -> Json:
    """A flattened float32 array: only its non-zero entries and their positions, where that is shorter."""
    flat = values.ravel()
    if 2 * np.count_nonzero(flat) >= flat.size:
        return {"size": flat.size, "values": packed(flat, "<f4"), "positions": None}
    positions = np.flatnonzero(flat)
    return {
        "size": flat.size,
        "values": packed(flat[positions], "<f4"),
        "positions": packed(positions, "<u4"),
    }


def picture(image: Image.Image, file_format: str, **options: Any) -> str:
    """An image file as base64."""
    buffer = io.BytesIO()
    image.save(buffer, file_format, **options)
    return base64.b64encode(buffer.getvalue()).decode()


def heat_picture(heat: Floats) -> str:
    """A map as a grey PNG, scaled to its own peak: it shows where, and the activation tells how strongly."""
    grey = np.rint(255 * heat.clip(0) / (heat.max() or 1)).astype(np.uint8)
    return picture(Image.fromarray(grey), "PNG")


def finite(value: Any) -> Any:
    """Nested lists and dicts with None for NaN and infinity, which JSON cannot spell."""
    if isinstance(value, dict):
        return {key: finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [finite(item) for item in value]
    return None if isinstance(value, float | np.floating) and not math.isfinite(value) else value


def script_json(value: Any) -> str:
    """ASCII JSON without a `<`, so that no name can close the script element around it."""
    text = json.dumps(value, separators=(",", ":"), default=np.generic.item)
    return text.replace("<", "\\u003c")
