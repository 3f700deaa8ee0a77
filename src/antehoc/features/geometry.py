"""The shape in which a backbone sees an image, and where in the image its patches lie."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

NEIGHBOURS = np.array([(y, x) for y in range(-2, 3) for x in range(-2, 3) if y * y + x * x <= 5])
SHARPNESS = 6


@dataclass(frozen=True)
class Geometry:
    """The whole image is resized to so many square tiles, which the backbone sees one at a time."""

    tile: int  # pixels a side
    rows: int = 1
    columns: int = 1

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.columns * self.tile, self.rows * self.tile

    @property
    def tiles(self) -> int:
        return self.rows * self.columns

    def __str__(self) -> str:
        return (
            f"{self.tile} px" if self.tiles == 1 else f"{self.columns} x {self.rows} tiles of {self.tile} px"
        )


def patch_places(rows: int, columns: int) -> Tensor:
    """The centre of each patch of a grid, row by row: (patches, 2) fractions of height and width."""
    down, across = (torch.arange(rows) + 0.5) / rows, (torch.arange(columns) + 0.5) / columns
    return torch.cartesian_prod(down, across)


def peak_positions(maps: NDArray[np.floating]) -> NDArray[np.floating]:
    """Each map's peak as (..., 2) fractions of width and height; the centre for an empty map.

    A patch is coarser than most parts, so the strongest one is drawn toward neighbours nearly as strong.
    """
    grid = np.array(maps.shape[-2:])
    flat = maps.reshape(-1, grid.prod())
    strongest = np.stack(np.divmod(flat.argmax(1), grid[1]), -1)
    cells = strongest[:, None] + NEIGHBOURS  # (maps, neighbours, 2)
    inside = ((cells >= 0) & (cells < grid)).all(-1)
    positions = (cells[..., 0] * grid[1] + cells[..., 1]) * inside
    heat = np.take_along_axis(flat, positions, 1) * inside
    top = heat.max(1, keepdims=True)
    weights = (heat / np.maximum(top, 1e-30)) ** SHARPNESS
    centres = (weights[..., None] * cells).sum(1) / np.maximum(weights.sum(1, keepdims=True), 1)
    down_across = np.where(top > 0, (centres + 0.5) / grid, 0.5)
    return down_across[:, ::-1].reshape(*maps.shape[:-2], 2)
