"""The concepts' example pictures, thinned until they fit the page."""

import base64
import io
from collections.abc import Callable, Collection, Sequence
from functools import cache

import numpy as np
from PIL import Image

from antehoc.concepts.concept import Concept, Example
from antehoc.review.encoding import Json, heat_picture, script_json

# Examples a concept, and how many of those keep their whole image. Crops go last: they tell most per byte.
_ALLOWANCES = ((8, 8), (8, 6), (8, 4), (8, 2), (6, 2), (4, 2), (4, 1), (4, 0), (3, 0), (2, 0), (1, 0), (0, 0))


def encode_examples(concepts: Sequence[Concept], spared: Collection[str], budget: int) -> Json:
    """The most generous choice within `budget` bytes, leaving the concepts with `spared` ids in full."""
    rescaled = cache(_rescaled)
    for allowance in _ALLOWANCES:
        contexts: dict[str, int] = {}  # an image that shows several concepts is stored once
        examples = []
        for concept in concepts:
            crops, wholes = _ALLOWANCES[0] if concept.id in spared else allowance
            kept = enumerate(_thinned(concept.examples, crops))
            examples.append(
                [_encode(example, contexts if rank < wholes else None, rescaled) for rank, example in kept]
            )
        encoded = {"examples": examples, "contexts": list(contexts)}
        if len(script_json(encoded)) <= budget:
            break
    return encoded


def _thinned(examples: Sequence[Example], count: int) -> Sequence[Example]:
    """The strongest examples and, given room, the weakest, which shows where the concept ends."""
    if 4 <= count < len(examples):
        return [*examples[: count - 1], examples[-1]]
    return examples[:count]


def _encode(example: Example, contexts: dict[str, int] | None, rescaled: Callable[[str], str]) -> Json:
    entry: Json = {"label": example.label, "activation": round(example.activation, 2), "crop": example.crop}
    if contexts is not None:
        entry |= {
            "image": example.image,
            "context": contexts.setdefault(example.context, len(contexts)),
            "heat": rescaled(example.heat),
            "peak": [round(coordinate, 3) for coordinate in example.peak],
        }
    return entry


def _rescaled(heat: str) -> str:
    return heat_picture(np.asarray(Image.open(io.BytesIO(base64.b64decode(heat))), dtype=np.float32))
