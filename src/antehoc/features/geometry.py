"""Where in the image a concept's map is strongest."""

import numpy as np
from numpy.typing import NDArray

NEIGHBOURS = np.array([(y, x) for y in range(-2, 3) for x in range(-2, 3) if y * y + x * x <= 5])
SHARPNESS = 6


def peak_positions(maps: NDArray[np.floating]) -> NDArray[np.floating]:
    """Each map's peak as (..., 2) fractions of width and height; the centre for an empty map.

    A patch is coarser than most parts, so the strongest one is drawn toward neighbours nearly as strong.
    """
    grid = np.array(maps.shape[-2:])
    flat = maps.reshape(-1, grid.prod())
    cells = np.stack(np.divmod(flat.argmax(1), grid[1]), -1)[:, None] + NEIGHBOURS  # (maps, neighbours, 2)
    inside = ((cells >= 0) & (cells < grid)).all(-1)
    heat = np.take_along_axis(flat, (cells[..., 0] * grid[1] + cells[..., 1]) * inside, 1) * inside
    top = heat.max(1, keepdims=True)
    weights = (heat / np.maximum(top, 1e-30)) ** SHARPNESS
    centres = (weights[..., None] * cells).sum(1) / np.maximum(weights.sum(1, keepdims=True), 1)
    return np.where(top > 0, (centres + 0.5) / grid, 0.5)[:, ::-1].reshape(*maps.shape[:-2], 2)
