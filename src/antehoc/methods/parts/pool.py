"""The parts that a local refit may use: those that the model has, those taught to it, and candidates."""

from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from antehoc.concepts.bank import Concepts
from antehoc.methods.parts.encoder import PartEncoder

ANY_CLASS = -1


class Pool(NamedTuple):
    """One row a part."""

    parts: Concepts
    directions: Tensor
    anchors: Tensor
    scales: Tensor  # (parts, 2): threshold and span
    merits: Tensor  # 1, or for a candidate less the more it scatters
    owners: Tensor  # the class that a candidate is offered to, or `ANY_CLASS`

    @classmethod
    def of(cls, parts: Concepts, directions: Tensor, scales: Tensor) -> Self:
        ones = directions.new_ones(len(parts))
        return cls(parts, directions, directions, scales, ones, ANY_CLASS * ones.long())

    @classmethod
    def of_encoder(cls, parts: Concepts, encoder: PartEncoder) -> Self:
        scales = torch.stack([encoder.thresholds, encoder.spans], 1).detach()
        return cls.of(parts, encoder.unit_directions().detach(), scales)._replace(anchors=encoder.anchors)

    def joined(self, other: "Pool") -> "Pool":
        columns = (torch.cat(pair) for pair in zip(self[1:], other[1:], strict=True))
        return Pool(Concepts([*self.parts, *other.parts]), *columns)

    def take(self, chosen: Tensor) -> "Pool":
        parts = Concepts(part for part, stays in zip(self.parts, chosen.tolist(), strict=True) if stays)
        return Pool(parts, *(column[chosen] for column in self[1:]))

    def emptied(self) -> "Pool":
        return self.take(torch.zeros_like(self.owners, dtype=torch.bool))

    def owners_after(self, given: int) -> NDArray[np.int64]:
        """The `owners` of so many given concepts, and then of these parts."""
        return np.append(np.full(given, ANY_CLASS), self.owners.cpu().numpy())

    def install(self, encoder: PartEncoder) -> None:
        encoder.set_parts(self.anchors, self.scales[:, 0], self.scales[:, 1])
        encoder.directions.data.copy_(self.directions)
