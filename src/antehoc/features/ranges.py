"""The ranges that a transformer's layers reach, for int8.

They are measured on drawn scenes. Ranges of a user's images would give each data set a cache of its own.
"""

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFilter
from torch import Tensor, nn

from antehoc.data.images.batches import Pixels
from antehoc.features.backbone import Backbone
from antehoc.features.frozen import frozen_copy
from antehoc.features.int8 import blocks_of, layers_of

SCENES, SIDE = 12, 224
SMALLEST_LEAVES, CORNERS = (3, 8, 25), 8
# Real things drive what attention gathers further than leaves do. Chosen on unlabelled images of all
# the data sets, from all their splits.
ATTENTION_MARGIN = 1.8


@torch.no_grad()
def measure_ranges(source: Backbone) -> Tensor:
    """(3, blocks, the inputs of a block's layers): the lowest, mean and highest of each."""
    backbone = frozen_copy(source, torch.device("cpu"), torch.float32)
    blocks, rng = blocks_of(backbone), np.random.default_rng(0)
    seen: dict[nn.Module, list[Tensor]] = {layer: [] for block in blocks for layer in layers_of(block)}

    def note(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        values = inputs[0].flatten(0, -2)
        seen[layer].append(torch.stack([values.amin(0), values.mean(0), values.amax(0)]))

    for layer in seen:
        layer.register_forward_pre_hook(note)
    scenes = np.stack([_dead_leaves(rng, backbone.size) for _ in range(SCENES)])
    for some in torch.from_numpy(scenes).permute(0, 3, 1, 2).split(2):
        backbone.on_tiles(some)
    gathering, ranges = {block.attn.proj for block in blocks}, []
    for layer, noted in seen.items():
        lows, means, highs = torch.stack(noted, 1)
        found = torch.stack([lows.amin(0), means.mean(0), highs.amax(0)])
        ranges.append(found[1].lerp(found, ATTENTION_MARGIN) if layer in gathering else found)
    return torch.cat(ranges, 1).unflatten(1, (len(blocks), -1))


def _dead_leaves(rng: np.random.Generator, size: int) -> Pixels:
    """Shapes of all sizes that cover each other, which have the edges and the spectrum of a photo."""
    scene = Image.new("RGB", (SIDE, SIDE))
    draw, smallest = ImageDraw.Draw(scene), rng.choice(SMALLEST_LEAVES)
    count, contrast, saturation = 20 + (SIDE // smallest) ** 2, rng.uniform(20, 100), rng.uniform()
    radii = (smallest / rng.uniform(0.001, 1, (count, 1, 1)) ** 0.5).clip(max=SIDE / 2)
    angles = np.sort(rng.uniform(0, 2 * np.pi, (count, CORNERS)))
    corners = rng.uniform(0, SIDE, (count, 1, 2)) + radii * np.stack([np.cos(angles), np.sin(angles)], 2)
    shades = rng.normal(size=(count, 1)) + saturation * rng.normal(size=(count, 3))
    colours = (rng.uniform(40, 215, 3) + contrast * shades).clip(0, 255).astype(int)
    for leaf, colour in zip(corners.reshape(count, -1).tolist(), colours.tolist(), strict=True):
        draw.polygon(leaf, tuple(colour))
    scene = scene.filter(ImageFilter.GaussianBlur((0, 0.7, 2)[rng.integers(3)])).resize((size, size))
    grain = rng.normal(0, rng.uniform(0, 10), (size, size, 1))
    return (np.asarray(scene) + grain).clip(0, 255).astype(np.uint8)
