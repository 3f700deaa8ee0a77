"""The part of an image that a model with a subject has seen."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from antehoc.system.arrays import Floats


@dataclass(frozen=True, eq=False)
class Subject:
    found: bool  # if not, the outline is that of the likeliest place
    heat: Floats = field(repr=False)  # (rows, columns) over the whole image; the outline is where it is 0.5
    original_size: tuple[int, int]

    @cached_property
    def outline(self) -> list[Floats]:
        """Closed lines of (points, 2) x and y, in pixels of the upright image. A hole has one of its own."""
        from contourpy import contour_generator

        # A ring of zeros closes the lines of a subject that touches the edge.
        edges = [
            np.concatenate([[0, 0], (np.arange(cells) + 0.5) / cells, [1, 1]]) for cells in self.heat.shape
        ]
        heat = np.pad(np.pad(self.heat, 1, mode="edge"), 1)
        lines: Any = contour_generator(edges[1], edges[0], heat, line_type="Separate").lines(0.5)
        return [line * self.original_size for line in lines]

    def to_dict(self) -> dict[str, Any]:
        return {"found": self.found, "outline": [line.round(1).tolist() for line in self.outline]}
