"""Any image network, seen as one pooled vector and a grid of patch vectors."""

import math
from collections.abc import Iterator, Sequence
from copy import copy
from typing import NamedTuple, Self

import torch
from timm.models.pit import PoolingVisionTransformer
from torch import Tensor, nn
from torch.nn import functional

from antehoc.errors import AntehocError
from antehoc.features import transformer
from antehoc.features.geometry import Geometry, Outline, patch_places

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


class SizeError(AntehocError):
    """A backbone does not take images of some size."""


class Features(NamedTuple):
    """What a backbone makes of a batch."""

    pooled: Tensor  # (images, width)
    patches: Tensor  # (images, rows, columns, width)
    shown: Tensor | None = None  # (images, rows, columns): false for a patch that nothing may read
    outline: Outline | None = None  # with a subject, the patches cover its window and not the image

    @property
    def places(self) -> Tensor:
        """Where the patches lie in their images, (images, patches, 2); see `patch_places`."""
        if self.outline is not None:
            return self.outline.places(*self.patches.shape[1:3])
        places = patch_places(*self.patches.shape[1:3]).to(self.patches.device)
        return places.expand(len(self.patches), -1, -1)

    @property
    def visible(self) -> Tensor:
        """`shown`, also where all are."""
        return torch.ones_like(self.patches[..., 0], dtype=torch.bool) if self.shown is None else self.shown

    def nearest(self, place: Tensor) -> int:
        """The first image's visible patch that is nearest to a place, given as fractions down and across."""
        distances = (self.places[0].cpu() - place).norm(dim=1) + ~self.visible[0].flatten().cpu()
        return int(distances.argmin())

    def over_image(self, maps: Tensor) -> Tensor:
        """(images, maps, rows, columns) of the patches, as maps over the whole images."""
        return maps if self.outline is None else self.outline.put_back(maps * self.visible[:, None])

    def each(self) -> Iterator["Features"]:
        """Batches of one image."""
        return (self.take(slice(row, row + 1)) for row in range(len(self.pooled)))

    def take(self, rows: Tensor | slice) -> "Features":
        shown = None if self.shown is None else self.shown[rows]
        outline = None if self.outline is None else Outline._make(each[rows] for each in self.outline)
        return Features(self.pooled[rows], self.patches[rows], shown, outline)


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

    def forward(self, images: Tensor, shown: Tensor | None = None) -> Features:
        """No pixel of a patch that is not `shown` has any say."""
        return self.join(self.on_tiles(*self.cut(images, shown)))

    def cut(self, images: Tensor, shown: Tensor | None = None) -> list[Tensor]:
        """The arguments of `on_tiles`: each image's tiles row by row, and those of `shown`."""
        planes = [images] if shown is None else [images, shown[:, None]]
        if self.geometry.tiles == 1:
            return planes
        by_row = (each.unflatten(2, (self.geometry.rows, -1)) for each in planes)
        by_tile = (each.unflatten(4, (self.geometry.columns, -1)) for each in by_row)
        return [each.permute(0, 2, 4, 1, 3, 5).flatten(0, 2) for each in by_tile]

    def join(self, of_tiles: Sequence[Tensor]) -> Features:
        """Whole images' features from their tiles': the patches in one grid, and the mean of the pooled."""
        if self.geometry.tiles == 1:
            return Features(of_tiles[0], of_tiles[1])
        pooled, patches = (
            each.unflatten(0, (-1, self.geometry.rows, self.geometry.columns)) for each in of_tiles
        )
        return Features(pooled.mean((1, 2)), patches.transpose(2, 3).flatten(3, 4).flatten(1, 2))

    def on_tiles(self, images: Tensor, shown: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Pooled features and patches. `shown` is (images, 1, rows, columns); the others get their mean."""
        output = self._run_body(images) if shown is None else self._run_on_shown(images, shown)
        patches, prefix = output, 0
        if output.ndim == 3:
            rows = self.shape[0] * images.shape[2] // self.size
            columns = self.shape[1] * images.shape[3] // self.size
            prefix = output.shape[1] - rows * columns  # class and register tokens, which belong to no place
            patches = output[:, prefix:].unflatten(1, (rows, columns))
        if shown is not None:
            counted = shown.permute(0, 2, 3, 1)
            mean = (patches * counted).sum((1, 2), keepdim=True) / counted.sum((1, 2), keepdim=True).clamp(
                min=1
            )
            patches = torch.where(counted, patches, mean)
        has_token = prefix and getattr(self.body, "global_pool", "token") == "token"
        return output[:, 0] if has_token else patches.mean((1, 2)), patches

    def saliency(self, images: Tensor) -> tuple[Tensor]:
        """How much each patch of a tile has to do with what the backbone sees in it, (images, patches)."""
        if transformer.is_plain(self.body):
            return (transformer.class_attention(self.body, self._as_input(images)),)
        pooled, patches = self.on_tiles(images)
        return ((patches.flatten(1, 2).float() * pooled[:, None].float()).sum(2),)

    def _as_input(self, images: Tensor) -> Tensor:
        return self.normalise(images).to(next(self.body.parameters(), self.mean).dtype)

    def _run_on_shown(self, images: Tensor, shown: Tensor) -> Tensor:
        """A transformer goes without the other patches. Any other network finds them a plain grey."""
        if transformer.is_plain(self.body):
            return transformer.on_shown(self.body, self._as_input(images), shown.flatten(1))
        return self._run_body(
            self.normalise(images) * functional.interpolate(shown.float(), images.shape[2:])
        )

    def _run_body(self, images: Tensor) -> Tensor:
        """(images, tokens, width), or else (images, rows, columns, width)."""
        images = self._as_input(images)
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
