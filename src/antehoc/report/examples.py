"""The concepts' example pictures, thinned until they fit the page."""

from collections.abc import Sequence

from antehoc.report.encoding import Json, script_json
from antehoc.results import Concept, Example

# Examples a concept, and how many of those keep their whole image. Crops go last: they tell most per byte.
_ALLOWANCES = ((8, 8), (8, 6), (8, 4), (8, 2), (6, 2), (4, 2), (4, 1), (3, 1), (2, 1), (1, 1), (1, 0), (0, 0))


def encode_examples(concepts: Sequence[Concept], budget: int) -> Json:
    """The most generous choice within `budget` bytes. An image that shows several concepts is stored once."""
    for crops, wholes in _ALLOWANCES:
        contexts: dict[str, int] = {}
        examples = [
            [
                _encode(example, contexts if rank < wholes else None)
                for rank, example in enumerate(_thinned(concept.examples, crops))
            ]
            for concept in concepts
        ]
        encoded = {"examples": examples, "contexts": list(contexts)}
        if len(script_json(encoded)) <= budget:
            break
    return encoded


def _thinned(examples: Sequence[Example], count: int) -> Sequence[Example]:
    """The strongest examples and, given room, the weakest, which shows where the concept ends."""
    if 4 <= count < len(examples):
        return [*examples[: count - 1], examples[-1]]
    return examples[:count]


def _encode(example: Example, contexts: dict[str, int] | None) -> Json:
    entry: Json = {"label": example.label, "activation": round(example.activation, 2), "crop": example.crop}
    if contexts is not None:
        entry |= {
            "image": example.image,
            "context": contexts.setdefault(example.context, len(contexts)),
            "heat": example.heat,
            "peak": [round(coordinate, 3) for coordinate in example.peak],
        }
    return entry
