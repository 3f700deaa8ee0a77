"""What a refit starts from."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from antehoc.concepts.bank import Concepts
from antehoc.concepts.concept import Concept


@dataclass(frozen=True)
class Inheritance:
    """The parts of the run before, and those that have just been taught."""

    parts: Concepts
    anchors: Tensor  # (parts, width)
    scales: Tensor  # (parts, 2): threshold and span; NaN to take them from the classes' images
    settled: Tensor  # (classes, given concepts and these parts): the pairs that stay
    may_pick: bool = True  # whether the classes may pick other concepts
    lessons: int = 0  # how many of the last parts have just been taught

    def with_lesson(self, part: Concept, direction: Tensor, scale: Tensor) -> Self:
        return replace(self.with_part(part, direction, scale), lessons=self.lessons + 1)

    def with_part(self, part: Concept, direction: Tensor, scale: Tensor) -> Self:
        return replace(
            self,
            parts=Concepts([*self.parts, part]),
            anchors=torch.cat([self.anchors, direction[None]]),
            scales=torch.cat([self.scales, scale[None]]),
            settled=functional.pad(self.settled, (0, 1)),
        )
