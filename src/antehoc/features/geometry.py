"""The shape in which a backbone sees an image, and where in the image its patches lie."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

NEIGHBOURS = np.array([(y, x) for y in range(-2, 3) for x in range(-2, 3) if y * y + x * x <= 5])
SHARPNESS = 6
FINER = 2  # the cells of a subject's maps, against its patches


@dataclass(frozen=True)
class Geometry:
    """The whole image is resized to so many square tiles, which the backbone sees one at a time."""

    tile: int  # pixels a side
    rows: int = 1
    columns: int = 1
    detail: float = 1.0  # times the pixels that the backbone takes, so that a part can be enlarged

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return round(self.detail * self.columns * self.tile), round(self.detail * self.rows * self.tile)

    @property
    def tiles(self) -> int:
        return self.rows * self.columns

    def __str__(self) -> str:
        return (
            f"{self.tile} px" if self.tiles == 1 else f"{self.columns} x {self.rows} tiles of {self.tile} px"
        )


class Outline(NamedTuple):
    """Where the subject of each image is, and the square around it that the backbone saw enlarged."""

    heat: Tensor  # (images, rows, columns) over the whole image; the subject is where it passes 0.5
    window: Tensor  # (images, 3): the square's centre, down and across, and its side, in image sides
    found: Tensor  # (images,); where false, the outline is only that of the likeliest place

    def inside(self, size: Sequence[int]) -> Tensor:
        """The subject's pixels in images of this height and width, (images, 1, height, width)."""
        return functional.interpolate(self.heat[:, None], tuple(size), mode="bilinear") > 0.5

    def places(self, rows: int, columns: int) -> Tensor:
        """Where a grid over the window lies in the image: (images, patches, 2); see `patch_places`."""
        offsets = patch_places(rows, columns).to(self.window.device) - 0.5
        return self.window[:, None, :2] + offsets * self.window[:, None, 2:]

    def enlarge(self, images: Tensor, side: int) -> Tensor:
        """The window of each image, at `side` pixels."""
        return _sample(images, self.places(side, side).unflatten(1, (side, side)))

    def put_back(self, maps: Tensor) -> Tensor:
        """(images, maps, rows, columns) over the windows, as finer maps over the images, as high."""
        rows, columns = (FINER * cells for cells in maps.shape[2:])
        offsets = patch_places(rows, columns).to(maps.device) - self.window[:, None, :2]
        placed = _sample(maps, (offsets / self.window[:, None, 2:] + 0.5).unflatten(1, (rows, columns)))
        return placed * maps.amax((2, 3), keepdim=True) / placed.amax((2, 3), keepdim=True).clamp(min=1e-9)


def _sample(planes: Tensor, places: Tensor) -> Tensor:
    """The values at (images, rows, columns, 2) places, and 0 beyond the edge."""
    across_down = torch.stack([places[..., 1], places[..., 0]], -1)
    return functional.grid_sample(planes, 2 * across_down - 1, align_corners=False)


def patch_places(rows: int, columns: int) -> Tensor:
    """The centre of each patch of a grid, row by row: (patches, 2) fractions of height and width."""
    down, across = (torch.arange(rows) + 0.5) / rows, (torch.arange(columns) + 0.5) / columns
    return torch.stack(torch.meshgrid(down, across, indexing="ij"), -1).flatten(0, 1)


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
