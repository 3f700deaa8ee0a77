"""Changing pixels. Images are (height, width, 3) uint8, and regions (height, width) from 0 to 1."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from antehoc.data.images.batches import Pixels
from antehoc.system.arrays import Floats


def stretched(heat: Tensor, pixels: Pixels) -> Floats:
    """A (rows, columns) map, with a value for each pixel."""
    return functional.interpolate(heat[None, None].float().cpu(), pixels.shape[:2], mode="bilinear")[
        0, 0
    ].numpy()


def widened(region: NDArray[Any], reach: int) -> Floats:
    return ndimage.maximum_filter(region.astype(np.float32), 2 * reach + 1)


def pasted(source: Pixels, region: Floats, target: Pixels) -> Pixels:
    """`target` with the region of `source`, under a soft edge."""
    share = ndimage.uniform_filter(region.astype(np.float32), 3)[..., None]
    return np.rint(share * source + (1 - share) * target).clip(0, 255).astype(np.uint8)


def covered(pixels: Pixels, region: Floats) -> Pixels:
    """With the region painted over in the colours around it."""
    known = torch.from_numpy(region < 0.5).float()[None]
    filled = _filled(torch.from_numpy(pixels).permute(2, 0, 1) * known, known)
    return filled.permute(1, 2, 0).round().clamp(0, 255).byte().contiguous().numpy()


def _filled(weighted: Tensor, known: Tensor) -> Tensor:
    """What is unknown at one scale comes from the next coarser one."""
    size = known.shape[1:]
    if max(size) == 1:
        return (weighted + 128e-6) / (known + 1e-6)
    half = ((size[0] + 1) // 2, (size[1] + 1) // 2)
    coarse = _filled(*(functional.adaptive_avg_pool2d(each, half) for each in (weighted, known)))
    return weighted + (1 - known) * functional.interpolate(coarse[None], size, mode="bilinear")[0]
