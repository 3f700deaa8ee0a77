"""Each concept as a point in SigLIP's space, from the same patches seen by both models."""

import base64
from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import NamedTuple

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from antehoc.concepts.bank import Concepts
from antehoc.concepts.concept import Example, Point
from antehoc.concepts.naming.siglip import Siglip
from antehoc.data.dataset import Dataset, Picture
from antehoc.data.images.decoding import load
from antehoc.data.images.fingerprints import content_key, with_key
from antehoc.errors import ImageError
from antehoc.model.predictor import Predictor
from antehoc.system.arrays import Floats
from antehoc.system.progress import track

VIEWS = 240
RIDGE = (
    0.03  # of the weight of all patches. Chosen on birds: a firm one keeps the part and loses the species.
)
CLEAREST = 4  # the power of a concept's activation by which its views count


class Portraits(NamedTuple):
    """Both are (concepts, SigLIP's width)."""

    looks: Floats  # what is at its peaks, in its clearest images
    contrasts: Floats  # what rises with it over its whole range, against other concepts in the same image


class _View(NamedTuple):
    """The patches of one tile."""

    units: Tensor  # (patches, width), by the backbone
    meanings: Tensor  # (patches, SigLIP's width)
    heats: Tensor  # (patches, concepts)


@torch.no_grad()
def portraits(predictor: Predictor, dataset: Dataset, concepts: Concepts, siglip: Siglip) -> Portraits:
    """A ridge regression takes a backbone's patch to its meaning, less the mean meaning in its image."""
    width = predictor.net.backbone.width
    moments, products, unit_sum, total = torch.zeros(width, width), torch.zeros(1), torch.zeros(width), 0.0
    looks = peaks = torch.zeros(1)
    for units, meanings, heats in _views(predictor, _chosen(dataset, concepts), siglip):
        weights = heats.amax(1).square()
        centred = meanings - weights @ meanings / weights.sum().clamp(min=1e-9)
        weighted = units.T * weights
        moments, products = moments + weighted @ units, products + weighted @ centred
        unit_sum, total = unit_sum + weighted.sum(1), total + float(weights.sum())
        activations, places = heats.max(0)
        clearness = activations[:, None] ** CLEAREST
        looks, peaks = looks + clearness * meanings[places], peaks + clearness * units[places]
    mean = unit_sum / max(total, 1e-9)
    covariance = moments - total * mean.outer(mean) + (RIDGE * total + 1e-9) * torch.eye(width)
    typical = functional.normalize(peaks, dim=1)
    contrasts = (typical - mean) @ torch.linalg.solve(covariance, products)
    return Portraits(functional.normalize(looks, dim=1).numpy(), contrasts.numpy())


def _chosen(dataset: Dataset, concepts: Concepts) -> list[tuple[Picture, Point]]:
    """Every concept's best example, then every second best, and so on. One that is gone has a thumbnail."""
    known = {picture.name: picture for picture in dataset.pictures}
    in_turn = chain.from_iterable(zip_longest(*(concept.examples for concept in concepts)))
    examples: dict[str, Example] = {}
    for example in filter(None, in_turn):
        examples.setdefault(example.image, example)
    chosen = []
    for example in islice(examples.values(), VIEWS):
        picture = known.get(example.image, Picture(example.image, None))
        try:
            is_there = content_key(picture) == picture.key
        except ImageError:
            is_there = False
        if not is_there:
            picture = with_key(Picture(example.image, base64.b64decode(example.context)))
        chosen.append((picture, example.peak))
    return chosen


def _views(predictor: Predictor, chosen: Sequence[tuple[Picture, Point]], siglip: Siglip) -> Iterator[_View]:
    """Of each image, the tile that holds the point."""
    geometry = predictor.extractor.geometry
    tiles = torch.tensor([geometry.rows, geometry.columns])
    batches = predictor.with_features([picture for picture, _ in chosen], maps=True)
    images = (
        each for features, outputs in batches for each in zip(features.each(), outputs.maps, strict=True)
    )
    for (picture, (x, y)), (features, maps) in zip(
        track(chosen, "Looking at the concepts", len(chosen)), images, strict=True
    ):
        corner = (torch.tensor([y, x]) * tiles).floor().minimum(tiles - 1)
        image = Image.fromarray(load(picture, geometry.size).pixels)
        side = image.width / geometry.columns
        top, left = (corner * side).tolist()
        meanings = siglip.patches(image.crop((left, top, left + side, top + side))).permute(2, 0, 1)
        places = features.places[0].cpu()
        in_tile = places * tiles - corner
        kept = ((in_tile >= 0) & (in_tile <= 1)).all(1) & features.visible.flatten().cpu()
        if kept.any():
            units = predictor.net.encoder.embed(features)[0].cpu()
            yield _View(units[kept], _at(meanings, in_tile[kept]), _at(torch.from_numpy(maps), places[kept]))


def _at(planes: Tensor, places: Tensor) -> Tensor:
    """(places, planes): the values at fractions down and across."""
    grid = 2 * places.flip(1)[None, None] - 1
    return functional.grid_sample(planes[None], grid, padding_mode="border", align_corners=False)[0, :, 0].T
