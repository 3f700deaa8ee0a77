"""The explained images of a page, each with what its sliders need."""

import math

import numpy as np
from PIL import Image

from antehoc.explanation.explanation import Explanation
from antehoc.explanation.subject import Subject
from antehoc.features.geometry import peak_positions
from antehoc.review.contents import Case, Contents
from antehoc.review.encoding import Json, finite, floats, heat_picture, packed, picture, script_json
from antehoc.system.arrays import Floats

LISTED_CONCEPTS = 8  # the rows of one class's sum; the rest are folded into one
PHOTO_PIXELS = 400_000  # at most: enough to zoom into a tile


def encode_cases(contents: Contents, budget: int) -> list[Json]:
    """As many cases, from the first on, as fit into `budget` bytes."""
    encoded = []
    for case in contents.cases:
        entry = encode_case(case, contents.weights)
        budget -= len(script_json(entry))
        if budget < 0:
            break
        encoded.append(entry)
    return encoded


def encode_case(case: Case, shared_weights: Floats) -> Json:
    why = case.explanation
    shares_weights = why.weights is shared_weights or np.array_equal(why.weights, shared_weights)
    photo = Image.fromarray(why.pixels)
    scale = math.sqrt(PHOTO_PIXELS / (photo.width * photo.height))
    photo.thumbnail((scale * photo.width, scale * photo.height))
    return {
        "listed": case.listed,
        "annotations": None if case.annotations is None else finite(case.annotations.tolist()),
        "answer": why.classes.index(why.label),
        "familiarity": why.familiarity,
        "subject": why.subject and _subject(why.subject),
        "size": why.original_size,
        "photo": picture(photo, "JPEG", quality=85 if scale > 1 else 70, optimize=True),
        "activations": floats(why.activations),
        "biases": floats(why.biases),
        "weights": None if shares_weights else floats(why.weights),
        # A peak takes four bytes, so every concept has one and any class can be compared with the answer.
        "peaks": packed(np.rint(65_535 * peak_positions(why.maps)), "<u2"),
        "heats": {str(concept): heat_picture(why.maps[concept]) for concept in _concepts_that_matter(case)},
    }


def _subject(subject: Subject) -> Json:
    """Its outline as an SVG path, in thousandths of the image."""
    lines = (np.rint(1000 * line / subject.original_size).astype(int) for line in subject.outline)
    path = "".join(f"M{' '.join(map(str, line.ravel()))}Z" for line in lines)
    return {"found": subject.found, "path": path}


def _concepts_that_matter(case: Case) -> list[int]:
    """The largest terms of the answer, the true class and the two classes that the concepts favour."""
    why = case.explanation
    classes = {*np.argsort(-why.concept_logits, kind="stable")[:2].tolist(), why.classes.index(why.label)}
    classes |= {why.classes.index(name) for name in (*case.listed.labels, *case.listed.answers)}
    return sorted({concept for row in classes for concept in _largest_terms(why, row)})


def _largest_terms(why: Explanation, row: int) -> list[int]:
    sizes = np.abs(why.weights[row].astype(np.float64) * why.activations)
    largest = np.argsort(-sizes, kind="stable")[:LISTED_CONCEPTS]
    return largest[sizes[largest] > 0].tolist()
