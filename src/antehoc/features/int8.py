"""A transformer's linear layers in 8-bit integers, on x86 CPUs.

Channels of very different sizes would leave the small ones few steps. So each shares its size with its
weights, as in SmoothQuant (Xiao et al., 2023), by the ranges that some training images reach.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from timm.layers import Mlp
from torch import Tensor, nn
from torch.nn import functional

from antehoc.features.backbone import Backbone
from antehoc.features.transformer import is_plain
from antehoc.system.devices import has_onednn

STEPS = 255
LARGEST_WEIGHT = 127
TINY = 1e-6
LOWEST_GELU = -0.17
EVEN = 10.0  # up to this highest value, the channels after a GELU can share one grid


class Grid(NamedTuple):
    """In each channel, the whole number n stands for `start + n * step`."""

    start: Tensor
    step: Tensor


class Int8Linear(nn.Module):
    """It takes floats, or whole numbers on its `grid`, which then is the layer before's `output` grid."""

    def __init__(
        self, linear: nn.Linear, grid: Grid, mean: Tensor, *, gelu: bool = False, output: Grid | None = None
    ) -> None:
        super().__init__()
        self._factors, self._offsets = 1 / grid.step, 0.5 - grid.start / grid.step  # casts round down
        weight = linear.weight * grid.step
        # Without VNNI, a CPU adds neighbouring products in 16 bits. These scales keep that from overflowing.
        pairs = weight[:, :-1:2] + weight[:, 1::2]
        scales = torch.maximum(weight.abs().amax(1), pairs.abs().amax(1)).clamp(min=TINY**2) / LARGEST_WEIGHT
        whole = (weight / scales[:, None]).round()
        exact = functional.linear(mean, linear.weight, linear.bias)
        bias = exact - scales * (whole @ ((mean - grid.start) / grid.step))  # no error for the mean input
        packed = torch.ops.onednn.qlinear_prepack(whole.to(torch.int8), None)
        self._weights = (packed, scales, torch.zeros(len(whole), dtype=torch.long), bias)
        self._output: tuple[float, int, torch.dtype | None] = (1.0, 0, torch.float32)
        if output is not None:
            self._output = (output.step.item(), round(-(output.start / output.step).item()), None)
        self._activation: tuple[str, list[float], str] = ("gelu", [], "none") if gelu else ("none", [], "")

    def forward(self, input: Tensor) -> Tensor:
        whole = input.flatten(0, -2)
        if input.is_floating_point():
            steps = torch.addcmul(self._offsets, whole, self._factors).clamp_(0, STEPS)
            whole = steps.int().byte()  # quicker than in one cast
        options = (*self._weights, *self._output, *self._activation)
        return torch.ops.onednn.qlinear_pointwise(whole, 1.0, 0, *options).unflatten(0, input.shape[:-1])


def can_quantise(backbone: Backbone, device: torch.device) -> bool:
    return device.type == "cpu" and has_onednn() and is_plain(backbone.body)


@torch.no_grad()
def measure_ranges(backbone: Backbone, look: Callable[[], object]) -> Tensor:
    """(3, the inputs of all layers): what they get while `look` runs the backbone."""
    seen: dict[str, list[Tensor]] = {name: [] for name in _layers(backbone)}

    def note(name: str, _: nn.Module, inputs: tuple[Tensor]) -> None:
        values = inputs[0].flatten(0, -2).float()
        seen[name].append(torch.stack([values.amin(0), values.mean(0), values.amax(0)]))

    hooks = [each.register_forward_pre_hook(partial(note, name)) for name, each in _layers(backbone).items()]
    try:
        look()
    finally:
        for hook in hooks:
            hook.remove()
    lows, means, highs = torch.cat([torch.stack(each, 1) for each in seen.values()], 2)
    return torch.stack([lows.amin(0), means.mean(0), highs.amax(0)])


@torch.no_grad()
def quantise(backbone: Backbone, ranges: Tensor) -> None:
    """Replace the layers of a copy in fp32."""
    layers, blocks = _layers(backbone), backbone.body.get_submodule("blocks")
    widths = [each.in_features for each in layers.values()]
    of_layer = dict(zip(layers.values(), ranges.split(widths, 1), strict=True))
    mlps: list[Any] = list(filter(_is_plain_mlp, blocks.modules()))
    for mlp in mlps:
        _quantise_mlp(mlp, of_layer[mlp.fc1], of_layer[mlp.fc2])
    for name, layer in _layers(backbone).items():  # those that are left
        blocks.set_submodule(name, Int8Linear(layer, _smoothed(layer, of_layer[layer]), of_layer[layer][1]))


def _quantise_mlp(mlp: Any, first: Tensor, second: Tensor) -> None:
    """One kernel does the first layer and its GELU. It also rounds, if one grid suits all channels."""
    high = second[2]
    is_even = bool(high.max() <= EVEN)
    if is_even:
        step = (high.max() - LOWEST_GELU) / STEPS
        grid = Grid(step * (LOWEST_GELU / step).round(), step)
    else:
        grid = _smoothed(mlp.fc2, second)._replace(start=torch.tensor(LOWEST_GELU))
    output = grid if is_even else None
    mlp.fc1 = Int8Linear(mlp.fc1, _smoothed(mlp.fc1, first), first[1], gelu=True, output=output)
    mlp.act, mlp.fc2 = nn.Identity(), Int8Linear(mlp.fc2, grid, second[1])


def _smoothed(linear: nn.Linear, ranges: Tensor) -> Grid:
    low, _, high = ranges
    spread = (high - low).clamp(min=TINY)
    step = (spread / linear.weight.abs().amax(0).clamp(min=TINY)).sqrt()
    step *= (spread / step).max() / STEPS
    return Grid((low + high - STEPS * step) / 2, step)


def _layers(backbone: Backbone) -> dict[str, nn.Linear]:
    blocks = backbone.body.get_submodule("blocks")
    return {name: each for name, each in blocks.named_modules() if isinstance(each, nn.Linear)}


def _is_plain_mlp(mlp: Any) -> bool:
    if type(mlp) is not Mlp or type(mlp.norm) is not nn.Identity:
        return False
    return type(mlp.act) is nn.GELU and mlp.act.approximate == "none"
