"""Telling what was drawn or printed onto an image from what was photographed.

Marks of many shapes, sizes and colours are drawn onto some training images, to see how their patches differ.
"""

import random
import string
from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor
from torch.nn import functional

from antehoc.data.dataset import Picture
from antehoc.data.images.batches import Pixels, all_pixels
from antehoc.data.images.fingerprints import as_checked
from antehoc.features.extractor import FeatureExtractor
from antehoc.features.focus import Focus

TILES = 20
MARKS_A_TILE = 4
MARKED = 0.3  # the share of a patch that must be drawn on

# On a scale from the clean patches (0) to the marked ones (1). Chosen on flowers and cells with marks
# of other shapes than are drawn here, and on birds, solar cells and creatures without any.
MARK = 0.55
ALIKE, MOST_ALIKE = 0.3, 0.12  # where a larger share of the clean patches is this alike, all looks drawn

PLAIN_COLOURS = ("white", "black", "white", "yellow", "red", "lime", "blue", "magenta", "cyan", "grey")


def fit_mark_detector(extractor: FeatureExtractor, pictures: Sequence[Picture]) -> Tensor | None:
    """Weights like `fit_detector`'s, or None where marks cannot be told, as in drawings."""
    extractor, rng = extractor.focused(Focus()), random.Random(0)
    geometry, count = extractor.geometry, max(TILES // extractor.geometry.tiles, 2)
    hosts = all_pixels(pictures[:: max(len(pictures) // count, 1)][:count], geometry.size)
    drawn = [_with_marks(pixels, MARKS_A_TILE * geometry.tiles, geometry.tile, rng) for pixels in hosts]
    patches = torch.cat(
        [each.patches for each in extractor.features([as_checked(image) for image, _ in drawn])]
    )
    ink = torch.from_numpy(np.stack([ink for _, ink in drawn])).to(patches.device) / 255
    cover = functional.adaptive_avg_pool2d(ink, extractor.backbone.grid)
    marked, clean = patches[cover > MARKED], patches[cover == 0]
    return _between_means(marked.float(), clean.float()) if len(clean) > len(marked) > 0 else None


def _between_means(marked: Tensor, clean: Tensor) -> Tensor | None:
    """A fitted probe would learn that the data's own marks, which are among the clean patches, are none."""
    variance = clean.var(0)
    direction = (marked.mean(0) - clean.mean(0)) / variance.clamp(min=0.01 * variance.mean().item() + 1e-12)
    direction = direction / ((marked.mean(0) - clean.mean(0)) @ direction)
    start = clean.mean(0) @ direction
    if (clean @ direction - start).quantile(1 - MOST_ALIKE) > ALIKE:
        return None
    return torch.cat([direction, -(start + MARK)[None]])


def _with_marks(pixels: Pixels, count: int, tile: int, rng: random.Random) -> tuple[Pixels, Pixels]:
    """The image with marks, and where they are."""
    layer = Image.new("RGBA", (pixels.shape[1], pixels.shape[0]))
    for _ in range(count):
        x, y = rng.uniform(0, layer.width), rng.uniform(0, layer.height)
        _draw_mark(ImageDraw.Draw(layer), x, y, tile * rng.uniform(0.04, 0.13), rng)
    image = Image.fromarray(pixels)
    image.paste(layer, mask=layer)
    return np.array(image), np.array(layer.getchannel("A"))


def _draw_mark(draw: ImageDraw.ImageDraw, x: float, y: float, size: float, rng: random.Random) -> None:
    """A word, a label, a badge or a pen stroke, of about twice `size` across."""
    ink, paper = (rng.choice([rng.choice(PLAIN_COLOURS), f"#{rng.getrandbits(24):06x}"]) for _ in range(2))
    word = "".join(rng.choices(string.ascii_uppercase + string.digits, k=rng.randint(3, 6)))
    kind, width = rng.choice(["word", "label", "label", "disc", "polygon", "stroke"]), max(round(size / 4), 1)
    fill = rng.choice([paper, paper, None])
    if kind == "label":
        draw.rectangle((x - 1.5 * size, y - 0.6 * size, x + 1.5 * size, y + 0.6 * size), paper)
    if kind in ("word", "label"):
        draw.text(
            (x, y), word, ink, anchor="mm", font_size=max(0.8 * size, 4), stroke_width=int(kind == "word")
        )
    elif kind == "disc":
        draw.ellipse((x - size, y - size, x + size, y + size), fill, rng.choice([ink, paper]), width)
    elif kind == "polygon":
        draw.regular_polygon((x, y, size), rng.randint(3, 5), rng.choice([0, 45]), fill, paper, width)
    else:
        draw.line(
            [(x + rng.uniform(-2, 2) * size, y + rng.uniform(-2, 2) * size) for _ in range(3)], ink, width
        )
