"""Finding an image's subject, and cutting it out so that no other pixel reaches the backbone."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from antehoc.features.geometry import Outline
from antehoc.features.linear import detections

DETAIL = 1.5  # times the backbone's size, at which images are read

# Chosen by eye, on outlines of training images of Waterbirds, birds, flowers, cells, skin and creatures.
LEVEL = 0.55  # the probability at the outline, or if that is less:
FAINT_LEVEL = 0.65  # this share of the image's highest
CELLS = 5  # of the outline, along a patch
NEIGHBOURS = (
    *((0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)),
    *((2, 2), (2, -2), (-2, 2), (-2, -2)),
    *((CELLS, 0), (-CELLS, 0), (0, CELLS), (0, -CELLS)),
)
ROUNDS = 6
SAME_COLOUR = 0.25  # in normalised pixel values

MARGIN = 1.04
SMALLEST_WINDOW = 0.3  # of the image's side
LEAST_COVER = 0.05  # of a patch, for it to be shown


class SubjectFinder(nn.Module):
    """A logistic regression on the patches of a first look at the whole image."""

    weights: Tensor

    def __init__(self, weights: Tensor) -> None:
        """`weights` is (width + 1,), with the bias last."""
        super().__init__()
        self.register_buffer("weights", weights)

    def forward(self, images: Tensor, patches: Tensor) -> Outline:
        """`images` are normalised, and of any size."""
        coarse = detections(self.weights, patches)
        heat = _along_colours(coarse[:, None], images)[:, 0]
        level = (FAINT_LEVEL * heat.amax((1, 2), keepdim=True)).clamp(1e-12, LEVEL)
        heat = (0.5 * heat / level).clamp(max=1)
        inside = heat > 0.5
        (top, bottom), (left, right) = _extent(inside.any(2)), _extent(inside.any(1))
        side = (MARGIN * torch.maximum(bottom - top, right - left)).clamp(SMALLEST_WINDOW, 1.0)
        window = torch.stack([(top + bottom) / 2, (left + right) / 2, side], 1)
        return Outline(heat, window, coarse.amax((1, 2)) > 0.5)


def cut_out(images: Tensor, outline: Outline, side: int, grid: tuple[int, int]) -> tuple[Tensor, Tensor]:
    """The subjects of normalised images, enlarged on grey; and the patches that they cover.

    The other pixels are erased before anything is resampled, so none bleeds in.
    """
    inside = outline.inside(images.shape[2:]).float()
    enlarged = outline.enlarge(torch.cat([images * inside, inside], 1), side)
    cover = functional.adaptive_avg_pool2d(enlarged[:, 3:], grid)[:, 0]
    return enlarged[:, :3], cover > LEAST_COVER


def _along_colours(heat: Tensor, images: Tensor) -> Tensor:
    """A finer map, averaged over neighbours of like colour, so that its edges move onto the image's."""
    size = [CELLS * patches for patches in heat.shape[2:]]
    colours = functional.avg_pool2d(functional.interpolate(images, [2 * n for n in size], mode="bilinear"), 2)
    distances = torch.stack([(each - colours).square().mean(1, keepdim=True) for each in _shifted(colours)])
    weights = (-distances / (2 * SAME_COLOUR**2)).softmax(0)
    heat = functional.interpolate(heat, size, mode="bilinear")
    for _ in range(ROUNDS):
        heat = (weights * torch.stack(_shifted(heat))).sum(0)
    return heat


def _shifted(planes: Tensor) -> list[Tensor]:
    """The planes as seen from each of the `NEIGHBOURS`."""
    rows, columns = planes.shape[2:]
    padded = functional.pad(planes, (CELLS,) * 4, mode="replicate")
    return [
        padded[..., CELLS + down :, CELLS + across :][..., :rows, :columns] for down, across in NEIGHBOURS
    ]


def _extent(occupied: Tensor) -> tuple[Tensor, Tensor]:
    """Where the first occupied cell of each row starts and the last one ends, as shares of the row."""
    cells = occupied.shape[1]
    starts = torch.arange(cells, device=occupied.device) / cells
    return torch.where(occupied, starts, 1.0).amin(1), torch.where(occupied, starts + 1 / cells, 0.0).amax(1)
