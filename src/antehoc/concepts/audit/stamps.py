"""Telling a stamp from a real feature: only a stamp is the same, pixel for pixel, in different photos."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from antehoc.concepts.concept import Example, opened

SIDE = 64
WINDOW = 9
NEAR = 3  # shifts within this many pixels are one place
PATTERN = 0.5  # how well the next best place must fit, against the best, to show a repeating pattern
SAME = 0.9  # the correlation within a window
FAINTEST = 0.03  # gradients below this are noise, in shares of the grey range


def sameness(examples: Sequence[Example]) -> float:
    """The share of a crop with fine detail that returns in the other crops, for the middle pair of crops."""
    if len(examples) < 3:
        return 0.0
    crops = np.stack([np.asarray(opened(each.crop).convert("L").resize((SIDE, SIDE))) for each in examples])
    gradients = torch.gradient(torch.from_numpy(crops) / 255, dim=(1, 2))
    edges = torch.stack(gradients, 1)  # (crops, 2, side, side)
    shares = (_matching_share(edges, shifted) for shifted in _aligned_neighbours(edges))
    best = next(shares)
    return best if best and next(shares) < PATTERN * best else 0.0  # a weave or a grid fits in many places


def _matching_share(one: Tensor, other: Tensor) -> float:
    products = torch.stack(
        [(one * other).sum(1), other.square().sum(1), one[:, 0] ** 2, one[:, 1] ** 2, one[:, 0] * one[:, 1]],
        1,
    )
    shared, theirs, down, across, skew = _window_means(products).unbind(1)
    # A straight edge matches any other, so a window counts only with detail in both directions.
    weaker_direction = (down + across) / 2 - (((down - across) / 2) ** 2 + skew**2).sqrt()
    detailed = weaker_direction > torch.maximum(0.2 * (down + across), torch.tensor(FAINTEST**2))
    alike = shared > SAME * ((down + across) * theirs).sqrt()
    return (detailed & alike & (theirs > FAINTEST**2)).float().mean((1, 2)).median().item()


def _aligned_neighbours(edges: Tensor) -> Iterator[Tensor]:
    """For each crop the one before it, shifted to where the two match best, and to the next best place."""
    directions = edges / (edges.square().sum(1, keepdim=True).sqrt() + FAINTEST)
    spectra = torch.fft.rfft2(directions, (2 * SIDE, 2 * SIDE))
    matches = torch.fft.irfft2((spectra * spectra.roll(1, 0).conj()).sum(1))  # by shift, down and across
    best = matches.flatten(1).argmax(1).tolist()
    yield _shifted(edges, best)
    for match, place in zip(matches, best, strict=True):
        rows, columns = ((at + torch.arange(-NEAR, NEAR + 1)) % (2 * SIDE) for at in divmod(place, 2 * SIDE))
        match[rows[:, None], columns] = -torch.inf
    yield _shifted(edges, matches.flatten(1).argmax(1).tolist())


def _shifted(edges: Tensor, places: Sequence[int]) -> Tensor:
    padded = functional.pad(edges.roll(1, 0), (0, SIDE, 0, SIDE))
    shifted = [crop.roll(divmod(place, 2 * SIDE), (1, 2)) for crop, place in zip(padded, places, strict=True)]
    return torch.stack(shifted)[..., :SIDE, :SIDE]


def _window_means(planes: Tensor) -> Tensor:
    return planes.unfold(2, WINDOW, 1).mean(-1).unfold(3, WINDOW, 1).mean(-1)
