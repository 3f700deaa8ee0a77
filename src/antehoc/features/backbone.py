"""Any image network, seen as one pooled vector and a grid of patch vectors."""

import math
from copy import copy
from typing import NamedTuple, Self

import torch
from timm.models.pit import PoolingVisionTransformer
from torch import Tensor, nn

from antehoc.errors import AntehocError
from antehoc.features.geometry import Geometry, patch_places

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


class SizeError(AntehocError):
    """A backbone does not take images of some size."""


class Features(NamedTuple):
    """What a backbone makes of a batch."""

    pooled: Tensor  # (images, width)
    patches: Tensor  # (images, rows, columns, width)

    @property
    def places(self) -> Tensor:
        """Where the patches lie in the image; see `patch_places`."""
        return patch_places(*self.patches.shape[1:3])


class Backbone(nn.Module):
    """A timm model, or any module that returns a feature map, tokens or one vector an image.

    Takes (images, 3, height, width). uint8 pixels are normalised here; floats are taken as normalised.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, body: nn.Module, size: int, shape: tuple[int, int, int] | None = None) -> None:
        """`shape` is the rows, columns and width of a tile's patches; else a blank image is tried."""
        super().__init__()
        self.body = body
        self.size = size
        self.geometry = Geometry(size)
        trained_with = getattr(body, "pretrained_cfg", {})
        for name, default in (("mean", IMAGENET_MEAN), ("std", IMAGENET_STD)):
            self.register_buffer(name, 255 * torch.tensor(trained_with.get(name, default)).view(-1, 1, 1))
        self.shape = shape or (0, 0, 0)
        if shape is None:
            self.shape = self._measure()
        self.width = self.shape[2]

    def channels_last(self) -> Self:
        """Store convolution weights in the layout that both oneDNN and cuDNN compute in."""
        for weight in self.parameters():
            if weight.ndim == 4:
                weight.data = weight.data.contiguous(memory_format=torch.channels_last)
        return self

    def unfuse_attention(self) -> None:
        """On a CPU in bf16, two plain products beat the fused kernel, though they take more memory."""
        for module in self.modules():
            if hasattr(module, "fused_attn"):
                vars(module)["fused_attn"] = False

    def normalise(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.std if images.dtype == torch.uint8 else images

    def tiled(self, rows: int, columns: int) -> Self:
        """The same network, sharing its weights, for images of so many tiles."""
        twin = copy(self)
        twin.geometry = Geometry(self.size, rows, columns)
        return twin

    @property
    def grid(self) -> tuple[int, int]:
        """The rows and columns of a whole image's patches."""
        return self.geometry.rows * self.shape[0], self.geometry.columns * self.shape[1]

    def forward(self, images: Tensor) -> Features:
        return self.join(self.on_tiles(self.cut(images)))

    def cut(self, images: Tensor) -> Tensor:
        """Each image's tiles, row by row: (images * tiles, 3, size, size)."""
        if self.geometry.tiles == 1:
            return images
        by_row = images.unflatten(2, (self.geometry.rows, self.size))
        by_tile = by_row.unflatten(4, (self.geometry.columns, self.size))
        return by_tile.permute(0, 2, 4, 1, 3, 5).flatten(0, 2)

    def join(self, of_tiles: Features) -> Features:
        """Whole images' features from their tiles': the patches in one grid, and the mean of the pooled."""
        if self.geometry.tiles == 1:
            return of_tiles
        pooled, patches = (
            each.unflatten(0, (-1, self.geometry.rows, self.geometry.columns)) for each in of_tiles
        )
        return Features(pooled.mean((1, 2)), patches.transpose(2, 3).flatten(3, 4).flatten(1, 2))

    def on_tiles(self, images: Tensor) -> Features:
        output = self._run_body(images)
        if output.ndim == 3:
            rows = self.shape[0] * images.shape[2] // self.size
            columns = self.shape[1] * images.shape[3] // self.size
            prefix = output.shape[1] - rows * columns  # class and register tokens, which belong to no place
            patches = output[:, prefix:].unflatten(1, (rows, columns))
            if prefix and getattr(self.body, "global_pool", "token") == "token":
                return Features(output[:, 0], patches)
        else:
            patches = output
        return Features(patches.mean((1, 2)), patches)

    def _run_body(self, images: Tensor) -> Tensor:
        """(images, tokens, width), or else (images, rows, columns, width)."""
        images = self.normalise(images).to(next(self.body.parameters(), self.mean).dtype)
        # PiT returns its class tokens alone. Runs with a grid of one cell were trained on those.
        if isinstance(self.body, PoolingVisionTransformer) and self.shape[:2] != (1, 1):
            class_tokens, (last_map,) = self.body.forward_intermediates(images, indices=1)
            return torch.cat([class_tokens, last_map.flatten(2).mT], 1)
        output: Tensor = getattr(self.body, "forward_features", self.body)(images)
        if output.ndim == 2:
            return output[:, None, None]
        if output.ndim == 3 or getattr(self.body, "output_fmt", None) == "NHWC":
            return output
        return output.permute(0, 2, 3, 1)

    @torch.no_grad()
    def _measure(self) -> tuple[int, int, int]:
        modes = {module: module.training for module in self.body.modules()}
        self.to(next(self.body.parameters(), self.mean).device).body.eval()
        try:
            output = self._run_body(self.mean.new_zeros(1, 3, self.size, self.size))
        except Exception as error:  # networks refuse a size with nearly every built-in type
            raise SizeError(
                f"The backbone does not turn {self.size} x {self.size} images into a tensor of features "
                f"({error}). Give the size that it takes."
            ) from error
        finally:
            for module, training in modes.items():
                module.training = training
        if output.ndim == 4:
            return output.shape[1], output.shape[2], output.shape[3]
        side = math.isqrt(output.shape[1] - getattr(self.body, "num_prefix_tokens", 0))
        return side, side, output.shape[2]
