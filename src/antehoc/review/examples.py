"""The concepts' example pictures, thinned until they fit the page."""

import math
from collections.abc import Collection, Sequence
from functools import lru_cache

import numpy as np
from PIL import Image

from antehoc.concepts.concept import Concept, Example, opened
from antehoc.concepts.examples import crop_box
from antehoc.review.encoding import Json, heat_picture, script_json

OUTLINE_CELLS = 12  # along a crop

# Examples a concept, and how many of those keep their whole image. Crops go last: they tell most per byte.
_ALLOWANCES = ((8, 8), (8, 6), (8, 4), (8, 2), (6, 2), (4, 2), (4, 1), (4, 0), (3, 0), (2, 0), (1, 0), (0, 0))


def encode_examples(
    concepts: Sequence[Concept],
    tiles: tuple[int, int],
    spared: Collection[str] = (),
    budget: float = math.inf,
) -> Json:
    """The most generous choice within `budget` bytes, leaving the concepts with `spared` ids in full."""
    for allowance in _ALLOWANCES:
        contexts: dict[str, int] = {}  # an image that shows several concepts is stored once
        examples = {}
        for concept in concepts:
            crops, wholes = _ALLOWANCES[0] if concept.id in spared else allowance
            kept = enumerate(_thinned(concept.examples, crops))
            examples[concept.id] = [
                _encode(each, tiles, contexts if rank < wholes else None) for rank, each in kept
            ]
        encoded = {"examples": list(examples.items()), "contexts": list(contexts)}
        if budget == math.inf or len(script_json(encoded)) <= budget:
            break
    return encoded


def _thinned(examples: Sequence[Example], count: int) -> Sequence[Example]:
    """The strongest and, given room, the weakest, which shows where it ends, and each class's own."""
    if count < 3:
        return examples[:count]
    kept = {*range(count - 1), len(examples) - 1}
    labels = [example.label for example in examples]
    kept |= {rank for rank, label in enumerate(labels) if labels[:rank].count(label) < count // 4}
    return [example for rank, example in enumerate(examples) if rank in kept]


def _encode(example: Example, tiles: tuple[int, int], contexts: dict[str, int] | None) -> Json:
    heat, outline = _heats(example, tiles)
    entry: Json = {
        "label": example.label,
        "activation": round(example.activation, 2),
        "crop": example.crop,
        "outline": outline,
    }
    if contexts is not None:
        entry |= {
            "image": example.image,
            "context": contexts.setdefault(example.context, len(contexts)),
            "heat": heat,
            "peak": [round(coordinate, 3) for coordinate in example.peak],
        }
    return entry


@lru_cache(maxsize=20_000)
def _heats(example: Example, tiles: tuple[int, int]) -> tuple[str, str]:
    """Its map over the whole image, and over its crop."""
    heat, size = opened(example.heat).convert("F"), opened(example.context).size
    box = np.multiply(crop_box(size, example.peak, tiles), 2 * np.divide(heat.size, size).tolist())
    box = np.minimum(box, 2 * heat.size)
    in_crop = heat.resize((OUTLINE_CELLS, OUTLINE_CELLS), Image.Resampling.BILINEAR, tuple(box))
    return heat_picture(np.asarray(heat)), heat_picture(np.asarray(in_crop))
