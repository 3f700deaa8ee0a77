"""Names for concepts, each chosen on some of its crops and confirmed on the others.

A word's score is SigLIP's cosine to a crop. Its lift is that score less the word's mean over all concepts:
every crop of a bird scores high for "beak", so only the lift tells the concepts apart.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from antehoc.concepts.bank import Concepts
from antehoc.concepts.concept import Concept, opened
from antehoc.concepts.naming.siglip import Siglip
from antehoc.concepts.naming.vocabulary import COLOURS, Word, Words, built_in_words, own_words
from antehoc.concepts.statistics import STRONGEST
from antehoc.system.arrays import Floats
from antehoc.system.workers import Workers

PROMPT = "a close-up photo of {}."
FEWEST_CROPS = 4  # two to choose and two to confirm
FEWEST_COMPARED = 20  # concepts behind a word's mean, where the model has as many

# In cosines, of which 0.01 is about one of SigLIP's logits.
PLAUSIBLE = 0.026  # below the best score; further down, a large lift is noise
LEAST_SCORE = 0.06
LEAST_LIFT = 0.009
LEAST_COLOUR_LIFT = 0.026
SCORE_SLACK, LIFT_SLACK = 0.009, 0.004  # by how much another word may beat it on the confirming crops


def suggest_names(concepts: Concepts, words: Words | None, workers: Workers) -> tuple[Concept, ...]:
    """The concepts with a new `suggestion`, or none, for each that is neither given nor named."""
    vocabulary = built_in_words() if words is None else own_words(words)
    shown = [concept for concept in concepts if len(concept.examples) >= FEWEST_CROPS]
    wanted = [concept for concept in shown if _is_nameless(concept)]
    names: dict[str, str | None] = {}
    if wanted:
        others = [concept for concept in shown if not _is_nameless(concept)]
        siglip = Siglip(workers)
        halves = _halves(siglip, wanted + others[: max(FEWEST_COMPARED - len(wanted), 0)])
        found = _choose(_scores(siglip, halves, [word.subject for word in vocabulary]), vocabulary)
        colours: list[str | None] = [None] * len(found)
        if words is None:
            colours = _colours(_scores(siglip, halves, [f"something {colour}" for colour in COLOURS]))
        names = {
            concept.id: _compose(word, colour)
            for concept, word, colour in zip(wanted, found, colours, strict=False)
        }
    return tuple(
        replace(concept, suggestion=names.get(concept.id)) if _is_nameless(concept) else concept
        for concept in concepts
    )


def _is_nameless(concept: Concept) -> bool:
    return concept.kind == "discovered" and not concept.name


def _halves(siglip: Siglip, concepts: Sequence[Concept]) -> Floats:
    """The mean embeddings of the choosing and the confirming crops, (concepts, 2, width)."""
    crops = [[opened(example.crop) for example in concept.examples[:STRONGEST]] for concept in concepts]
    vectors = siglip.pictures([crop for each in crops for crop in each])
    groups = np.split(vectors, np.cumsum([len(each) for each in crops])[:-1])
    return np.array([(group[::2].mean(0), group[1::2].mean(0)) for group in groups])


def _scores(siglip: Siglip, halves: Floats, subjects: Sequence[str]) -> Floats:
    """(concepts, 2, subjects)."""
    return halves @ siglip.phrases([PROMPT.format(subject) for subject in subjects]).T


def _choose(scores: Floats, vocabulary: Sequence[Word]) -> list[Word | None]:
    topics = np.array([word.topic for word in vocabulary])
    words: list[Word | None] = []
    for (choosing, confirming), lifts in zip(scores, scores - scores.mean((0, 1)), strict=True):
        topic = topics == topics[choosing.argmax()]
        best = int(_plausible(lifts[0], choosing, topic).argmax())
        confirmed = (
            lifts[:, best].min() >= LEAST_LIFT
            and confirming[best] >= max(confirming.max() - SCORE_SLACK, LEAST_SCORE)
            and lifts[1, best] >= _plausible(lifts[1], confirming, topic).max() - LIFT_SLACK
        )
        words.append(vocabulary[best] if confirmed else None)
    return words


def _plausible(lifts: Floats, scores: Floats, topic: NDArray[np.bool_]) -> Floats:
    """The lifts of the topic's words that score nearly best; -inf for the rest."""
    return np.where(topic & (scores >= scores.max() - PLAUSIBLE), lifts, -np.inf)


def _colours(scores: Floats) -> list[str | None]:
    """Each concept's colour, where the same one stands out in both halves."""
    lifts = scores - scores.mean((0, 1))
    lifts -= lifts.mean(2, keepdims=True)  # a plain crop scores higher for every colour
    return [
        COLOURS[chosen] if chosen == confirmed and each[:, chosen].min() >= LEAST_COLOUR_LIFT else None
        for each, (chosen, confirmed) in zip(lifts, lifts.argmax(2), strict=True)
    ]


def _compose(word: Word | None, colour: str | None) -> str | None:
    if word is None:
        return colour and f"{colour} area"
    return f"{colour} {word.name}" if colour and word.takes_colour else word.name
