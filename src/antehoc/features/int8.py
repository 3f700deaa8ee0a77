"""A transformer's linear layers in 8-bit integers, on x86 CPUs.

Channels of very different sizes would leave the small ones few steps. So each shares its size with its
weights, as in SmoothQuant (Xiao et al., 2023), by the range that it reaches; see `ranges.py`.
"""

from typing import Any, NamedTuple

import torch
from timm.layers import Attention, Mlp
from timm.models.vision_transformer import Block
from torch import Tensor, nn
from torch.nn import functional

from antehoc.features.attention import quicken_attention
from antehoc.features.backbone import Backbone
from antehoc.features.transformer import is_plain
from antehoc.system.devices import has_onednn

SCHEME = "smoothed, on dead leaves"  # part of the cache's keys: change it along with this file or ranges.py
STEPS = 255
LARGEST_WEIGHT = 127
TINY = 1e-6
LOWEST_GELU = -0.17
# The channels after a GELU share one grid. Those that would make it coarse stay in floats.
HIGHEST_GELU, MOST_WILD = 5.0, 0.1


class Grid(NamedTuple):
    """In each channel, the whole number n stands for `start + n * step`."""

    start: Tensor
    step: Tensor

    @property
    def rescaling(self) -> tuple[Tensor, Tensor]:
        """The factors and offsets after which a cast, which rounds down, gives the nearest whole number."""
        return 1 / self.step, 0.5 - self.start / self.step


class Int8Linear(nn.Module):
    """It takes values that are rescaled to its `grid`: floats, or the whole numbers of a layer's `output`."""

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor,
        grid: Grid,
        mean: Tensor,
        *,
        output: Grid | torch.dtype = torch.float32,
        gelu: bool = False,
    ) -> None:
        super().__init__()
        rescaled = weight * grid.step
        # Without VNNI, a CPU adds neighbouring products in 16 bits. These scales keep that from overflowing.
        largest = torch.maximum(
            rescaled.abs().amax(1), (rescaled[:, :-1:2] + rescaled[:, 1::2]).abs().amax(1)
        )
        scales = largest.clamp(min=TINY**2) / LARGEST_WEIGHT
        whole = rescaled.div_(scales[:, None]).round_()
        exact = functional.linear(mean, weight, bias)
        bias = exact - scales * (whole @ ((mean - grid.start) / grid.step))  # no error for the mean input
        packed = torch.ops.onednn.qlinear_prepack(whole.to(torch.int8), None)
        self._weights = (packed, scales, torch.zeros(len(whole), dtype=torch.long), bias)
        self._output: tuple[float, int, torch.dtype | None]
        if isinstance(output, Grid):
            self._output = (output.step.item(), round(-(output.start / output.step).item()), None)
        else:
            self._output = (1.0, 0, output)
        self._activation: tuple[str, list[float], str] = ("gelu", [], "none") if gelu else ("none", [], "")

    def forward(self, input: Tensor) -> Tensor:
        whole = input.flatten(0, -2)
        if input.is_floating_point():
            whole = whole.clamp(0, STEPS).short().byte()  # quicker than in one cast
        options = (*self._weights, *self._output, *self._activation)
        return torch.ops.onednn.qlinear_pointwise(whole, 1.0, 0, *options).unflatten(0, input.shape[:-1])


class Rescale(nn.Module):
    def __init__(self, grid: Grid) -> None:
        super().__init__()
        self._factors, self._offsets = grid.rescaling

    def forward(self, input: Tensor) -> Tensor:
        return torch.addcmul(self._offsets, input, self._factors)


class Int8Mlp(nn.Module):
    """One kernel does the first layer, its GELU and the rounding. `first` and `second` are ranges."""

    def __init__(self, mlp: Any, scale: nn.Module, grid: Grid, first: Tensor, second: Tensor) -> None:
        super().__init__()
        (inner, inner_bias), (outer, outer_bias) = _weights(mlp.fc1), _weights(mlp.fc2, scale)
        is_wild = second[2] > second[2].quantile(1 - MOST_WILD).clamp(min=HIGHEST_GELU)
        step = (second[2].where(~is_wild, 0).max() - LOWEST_GELU) / STEPS
        between = Grid(step * (LOWEST_GELU / step).round(), step)
        self.fc1 = Int8Linear(inner, inner_bias, grid, first[1], output=between, gelu=True)
        self.fc2 = Int8Linear(outer * ~is_wild, outer_bias, between, second[1])
        wild = inner[is_wild] * grid.step
        self._wild = (wild, inner_bias[is_wild] - wild @ grid.rescaling[1]), outer[:, is_wild].T.contiguous()

    def forward(self, input: Tensor) -> Tensor:
        output, (inner, outer) = self.fc2(self.fc1(input)), self._wild
        if len(outer):
            with torch.autocast("cpu", enabled=False):
                hidden = functional.gelu(functional.linear(input, *inner))
                output.flatten(0, -2).addmm_(hidden.flatten(0, -2), outer)
        return output


def can_quantise(backbone: Backbone, device: torch.device) -> bool:
    is_possible = device.type == "cpu" and has_onednn() and is_plain(backbone.body)
    return is_possible and all(map(_is_plain_block, blocks_of(backbone)))


@torch.no_grad()
def quantise(backbone: Backbone, ranges: Tensor, attention: torch.dtype) -> None:
    """Replace the layers of a copy in fp32. The norms take on the rescaling, and the layers the scales."""
    for block, its_ranges in zip(blocks_of(backbone), ranges.unbind(1), strict=True):
        attn, widths = block.attn, [each.in_features for each in layers_of(block)]
        qkv, proj, fc1, fc2 = its_ranges.split(widths, 1)
        grid = _rescaled(block.norm1, _smoothed(attn.qkv, qkv))
        attn.qkv = Int8Linear(*_weights(attn.qkv), grid, qkv[1], output=attention)
        # What the last attention gathers depends too much on the image for any fixed range.
        if block is not blocks_of(backbone)[-1]:
            grid = _smoothed(attn.proj, proj)
            linear = Int8Linear(*_weights(attn.proj, block.ls1), grid, proj[1])
            attn.proj, block.ls1 = nn.Sequential(Rescale(grid), linear), nn.Identity()
        grid = _rescaled(block.norm2, _smoothed(block.mlp.fc1, fc1))
        block.mlp, block.ls2 = Int8Mlp(block.mlp, block.ls2, grid, fc1, fc2), nn.Identity()
    if attention == torch.bfloat16:
        quicken_attention(backbone)


def _smoothed(linear: nn.Linear, ranges: Tensor) -> Grid:
    low, _, high = ranges
    spread = (high - low).clamp(min=TINY)
    step = (spread / linear.weight.abs().amax(0).clamp(min=TINY)).sqrt()
    step *= (spread / step).max() / STEPS
    return Grid((low + high - STEPS * step) / 2, step)


def _rescaled(norm: nn.LayerNorm, grid: Grid) -> Grid:
    factors, offsets = grid.rescaling
    norm.weight, norm.bias = nn.Parameter(norm.weight * factors), nn.Parameter(norm.bias * factors + offsets)
    return grid


def _weights(linear: Any, scale: nn.Module | None = None) -> tuple[Tensor, Tensor]:
    """The weight and bias that do the layer, and then any scale."""
    bias = torch.zeros(linear.out_features) if linear.bias is None else linear.bias
    return (linear.weight, bias) if scale is None else (scale(linear.weight.T).T, scale(bias))


def blocks_of(backbone: Backbone) -> list[Any]:
    return list(backbone.body.get_submodule("blocks").children())


def layers_of(block: Any) -> tuple[nn.Linear, ...]:
    return block.attn.qkv, block.attn.proj, block.mlp.fc1, block.mlp.fc2


def _is_plain_block(block: Any) -> bool:
    if type(block) is not Block or type(block.attn) is not Attention or type(block.mlp) is not Mlp:
        return False
    has_norms = all(
        isinstance(each, nn.LayerNorm) and each.bias is not None for each in (block.norm1, block.norm2)
    )
    has_more = getattr(block.attn, "gate", None) is not None or type(block.mlp.norm) is not nn.Identity
    return (
        has_norms and not has_more and type(block.mlp.act) is nn.GELU and block.mlp.act.approximate == "none"
    )
