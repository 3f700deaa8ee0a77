"""Looking directions up among the patches of many images, again and again."""

import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from antehoc.data.dataset import Picture
from antehoc.features.backbone import Features
from antehoc.features.geometry import Outline
from antehoc.features.units import cosines_with
from antehoc.system.progress import report

HELD_BYTES = 1_200_000_000  # the patches of further images are read from the cache each time
PATCHES_AT_ONCE = 2_048  # these stay in a core's cache
REMEMBERED = 50_000_000  # pairs of image and direction


class Best(NamedTuple):
    """Each direction's best patch in each image; both are (images, directions)."""

    cosines: Tensor
    peaks: Tensor


class _Held(NamedTuple):
    units: Tensor  # (the first images, patches, width), in half precision
    overviews: Features  # of all images, with no patches or heat


class PatchIndex:
    """The pictures' unit patches. `embed` makes (images, patches, width) of what `features` gives."""

    def __init__(
        self,
        pictures: Sequence[Picture],
        features: Callable[[Sequence[Picture]], Iterator[Features]],
        embed: Callable[[Features], Tensor],
    ) -> None:
        self.pictures, self._features, self._embed = pictures, features, embed
        self._found: dict[bytes, Best] = {}
        self._lock = threading.Lock()

    @property
    def overviews(self) -> Features:
        """The images' features but for the patches, of which only the grid's shape is left."""
        return self._held.overviews

    @torch.no_grad()
    def batches(self, rows: Tensor | None = None) -> Iterator[tuple[Tensor, Tensor]]:
        """The rows, in rising order, a few at a time with their (images, patches, width) units."""
        held = self._held.units
        rows = torch.arange(len(self.pictures)) if rows is None else rows.cpu()
        for some in rows[rows < len(held)].split(max(PATCHES_AT_ONCE // held.shape[1], 1)):
            report()
            if len(some):
                yield some, held.index_select(0, some.to(held.device)).float()
        rest = rows[rows >= len(held)]
        for features in self._features([self.pictures[row] for row in rest.tolist()]):
            report()
            some, rest = rest[: len(features.pooled)], rest[len(features.pooled) :]
            yield some, self._embed(features).half().float()

    @torch.no_grad()
    def best(self, directions: Tensor) -> Best:
        """For (directions, width) unit vectors. Only those that are new cost a pass over the images."""
        keys = [row.tobytes() for row in directions.detach().cpu().numpy()]
        with self._lock:
            found = {key: self._found[key] for key in keys if key in self._found}
        if new := [place for place, key in enumerate(keys) if key not in found]:
            searched = self._search(directions[new])
            found |= {keys[place]: Best(*columns) for place, *columns in zip(new, *searched, strict=True)}
        with self._lock:
            if (len(self._found) + len(new)) * len(self.pictures) > REMEMBERED:
                self._found.clear()
            self._found |= found
        if not keys:
            empty = directions.new_zeros(len(self.pictures), 0)
            return Best(empty, empty.long())
        return Best(*(torch.stack(columns, 1) for columns in zip(*map(found.get, keys), strict=True)))

    @torch.no_grad()
    def cosines_without(self, directions: Tensor, hidden: Tensor) -> Tensor:
        """The best cosines, were the (images, patches) `hidden` zero. Most peaks lie elsewhere, and stay."""
        cosines, peaks = self.best(directions)
        is_lost = hidden.gather(1, peaks)
        for rows, units in self.batches(is_lost.any(1).nonzero()[:, 0]):
            columns = is_lost[rows].any(0).nonzero()[:, 0]
            remaining = (units @ directions[columns].T).masked_fill_(hidden[rows, :, None], 0)
            cosines[rows[:, None].to(columns), columns] = remaining.amax(1)
        return cosines

    def _search(self, directions: Tensor) -> Best:
        """As (directions, images)."""
        cosines = directions.new_empty(len(directions), len(self.pictures))
        peaks = torch.empty_like(cosines, dtype=torch.long)
        for rows, units in self.batches():
            by_image = cosines_with(directions, units.flatten(0, 1)).unflatten(1, units.shape[:2])
            cosines[:, rows], peaks[:, rows] = by_image.max(2)
        return Best(cosines, peaks)

    @cached_property
    @torch.no_grad()
    def _held(self) -> _Held:
        held, pooled, outlines = torch.empty(0), [], []
        done = 0
        for features in self._features(self.pictures):
            report("Reading the images' patches", done / len(self.pictures))
            if not done:
                patches = features.patches.flatten(1, 2)
                count = min(HELD_BYTES // (2 * patches[0].numel()), len(self.pictures))
                held = patches.new_empty(count, *patches.shape[1:], dtype=torch.half)
            if len(room := held[done : done + len(features.pooled)]):
                room.copy_(self._embed(features)[: len(room)])
            done += len(features.pooled)
            pooled.append(features.pooled.clone())
            if (outline := features.outline) is not None:
                outlines.append([outline.heat[:, :0].clone(), outline.window.clone(), outline.found])
        outline = Outline(*map(torch.cat, zip(*outlines, strict=True))) if outlines else None
        grid = held.new_empty(done, *features.patches.shape[1:3], 0)
        return _Held(held, Features(torch.cat(pooled), grid, None, outline))
