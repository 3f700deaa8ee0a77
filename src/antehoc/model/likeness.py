"""How like the training images an image is."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Likeness(nn.Module):
    """The highest cosine between an image's pooled features and some training images'.

    A class that varies more than the others has a lift. What is more like a blank or noisy image gets 0.
    """

    known: Tensor
    lifts: Tensor
    is_blank: Tensor

    def __init__(self, images: int, width: int) -> None:
        super().__init__()
        self.register_buffer("known", torch.zeros(images, width, dtype=torch.half))
        self.register_buffer("lifts", torch.zeros(images))
        self.register_buffer("is_blank", torch.zeros(images, dtype=torch.bool))

    def cosines(self, pooled: Tensor) -> Tensor:
        with torch.autocast(pooled.device.type, enabled=False):
            return functional.normalize(pooled.float(), dim=1) @ self.known.float().T

    def forward(self, pooled: Tensor) -> Tensor:
        cosines = self.cosines(pooled)
        real, blank = (cosines.masked_fill(hidden, -1) for hidden in (self.is_blank, ~self.is_blank))
        return ((real + self.lifts).amax(1) * (real.amax(1) >= blank.amax(1))).clamp(0, 1)
