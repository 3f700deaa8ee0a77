"""Augmentation of whole batches, on whatever device they are."""

import torch
from torch import Tensor

LARGEST_SHIFT = 1 / 8
ERASED_SIDE = 1 / 4


def augment(images: Tensor) -> Tensor:
    """Shift, mirror and erase a square of each of the (images, 3, side, side), independently."""
    count, _, side, _ = images.shape
    device = images.device
    reach = round(side * LARGEST_SHIFT)
    steps = torch.arange(side, device=device)
    rows, columns = steps + torch.randint(-reach, reach + 1, (2, count, 1), device=device)
    rows, columns = (side - 1 - (side - 1 - line.abs()).abs() for line in (rows, columns))  # reflected
    columns = torch.where(torch.rand(count, 1, device=device) < 0.5, side - 1 - columns, columns)
    each = torch.arange(count, device=device)[:, None, None]
    moved = images.permute(0, 2, 3, 1)[each, rows[:, :, None], columns[:, None, :]]

    corner = torch.randint(side, (2, count, 1), device=device)
    in_rows, in_columns = (steps >= corner) & (steps < corner + round(side * ERASED_SIDE))
    return moved.masked_fill((in_rows[:, :, None] & in_columns[:, None, :])[..., None], 128).permute(
        0, 3, 1, 2
    )


def turn(images: Tensor) -> tuple[Tensor, Tensor]:
    """The images turned by 0, 1, 2, 3, 0, ... quarter turns, and those numbers."""
    turns = torch.arange(len(images), device=images.device) % 4
    versions = torch.stack([images.rot90(quarters, (2, 3)) for quarters in range(4)])
    return versions[turns, torch.arange(len(images), device=images.device)], turns
