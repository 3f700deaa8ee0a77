"""What an objective is fed with."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from antehoc.data.dataset import Dataset, Picture
from antehoc.data.images.batches import all_pixels, pixel_batches
from antehoc.data.images.decoding import Size
from antehoc.features.extractor import FeatureExtractor, upload
from antehoc.system.progress import track
from antehoc.training.decoder import THUMBNAIL

HELD_PIXEL_BYTES = 2 * 10**9  # more than this is decoded anew in each epoch


class Batch(NamedTuple):
    """Images with their targets, or in their place what a frozen backbone made of them."""

    labels: Tensor  # as the `Task` has them
    attributes: Tensor | None = None  # NaN is unknown
    images: Tensor | None = None
    pooled: Tensor | None = None
    units: Tensor | None = None  # patches as `PartEncoder.embed` gives them
    thumbnails: Tensor | None = None
    turned: Tensor | None = None  # pooled features of the image after `turns` quarter turns
    turns: Tensor | None = None
    emphasis: Tensor | None = None  # see `Dataset`

    def take(self, rows: Tensor | slice) -> "Batch":
        return Batch._make(None if field is None else _rows_of(field, rows) for field in self)


def _rows_of(values: Tensor, rows: Tensor | slice) -> Tensor:
    """`index_select` copies whole rows, and is several times as fast as indexing; but it drops a layout."""
    if isinstance(rows, Tensor) and values.is_contiguous():
        return values.index_select(0, rows.to(values.device))
    return values[rows]


@dataclass(frozen=True)
class Feed:
    """A whole split as one batch on the device, except for any images too many to hold."""

    held: Batch
    streamed: Sequence[Picture] = ()
    size: Size = (0, 0)

    def __len__(self) -> int:
        return len(self.held.labels)

    def batches(self, order: Tensor, batch_size: int) -> Iterator[Batch]:
        device = self.held.labels.device
        pictures = [self.streamed[row] for row in order.tolist()] if self.streamed else []
        decoded = pixel_batches(pictures, self.size, batch_size)
        for rows in order.to(device).split(batch_size) if len(order) else ():
            batch = self.held.take(rows)
            yield batch._replace(images=upload(next(decoded), device)) if pictures else batch


def targets(dataset: Dataset, device: torch.device) -> Batch:
    """The labels, annotations and weights alone."""
    attributes = (
        None if dataset.attributes is None else torch.from_numpy(dataset.attributes.values).to(device)
    )
    emphasis = None if dataset.emphasis is None else torch.from_numpy(dataset.emphasis).to(device)
    labels = dataset.labels if dataset.tags is None else dataset.tags.astype(np.float32)
    return Batch(torch.from_numpy(labels).to(device), attributes, emphasis=emphasis)


def image_feed(dataset: Dataset, size: Size, device: torch.device) -> Feed:
    """For a backbone that learns."""
    if len(dataset) * math.prod(size) * 3 > HELD_PIXEL_BYTES:
        return Feed(targets(dataset, device), dataset.pictures, size)
    return Feed(targets(dataset, device)._replace(images=_decode(dataset.pictures, size, device)))


def pooled_feed(
    dataset: Dataset, extractor: FeatureExtractor, *, decoder: bool = False, rotation: bool = False
) -> Feed:
    """For the heads on a frozen backbone."""
    device, pictures = extractor.workers.device, dataset.pictures
    held = targets(dataset, device)._replace(pooled=extractor.pooled(pictures))
    if decoder:
        held = held._replace(thumbnails=_decode(pictures, (THUMBNAIL, THUMBNAIL), device))
    if rotation:
        # One turn an image, fixed by its content, keeps the extra features few and cacheable.
        turns = np.array([int(picture.key[-1], 16) % 4 for picture in pictures], dtype=np.int64)
        turned = torch.empty(len(dataset), extractor.backbone.width, device=device)
        for quarters in range(4):
            rows = np.flatnonzero(turns == quarters)
            turned[rows] = extractor.pooled([pictures[row] for row in rows], quarters)
        held = held._replace(turned=turned, turns=torch.from_numpy(turns).to(device))
    return Feed(held)


def _decode(pictures: Sequence[Picture], size: Size, device: torch.device) -> Tensor:
    images = np.empty((len(pictures), size[1], size[0], 3), np.uint8)
    for row, pixels in enumerate(track(all_pixels(pictures, size), "Decoding images", len(pictures))):
        images[row] = pixels
    return torch.from_numpy(images).to(device).permute(0, 3, 1, 2)
