"""Names for concepts: a thing, with its colour and pattern where those are clear.

A concept's looks say which words are plausible. Every patch of a bird looks much like "beak", though, so
its contrast with the other concepts decides among those, as in CLIP-Dissect (Oikarinen and Weng, 2023).
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from antehoc.concepts.bank import Concepts
from antehoc.concepts.concept import Concept
from antehoc.concepts.naming.colours import colour_of, is_textured
from antehoc.concepts.naming.portraits import Portraits, portraits
from antehoc.concepts.naming.siglip import Siglip
from antehoc.concepts.naming.vocabulary import Word, Words, built_in_words, own_words
from antehoc.concepts.statistics import STRONGEST
from antehoc.data.dataset import Dataset
from antehoc.model.predictor import Predictor
from antehoc.system.arrays import Floats

PROMPT = "{}."
PATTERNS = ("streaked", "spotted")

# In SigLIP's cosines. Chosen on training images of birds, and by eye on flowers, cells and solar cells.
PLAUSIBLE = 0.026  # below the best looks in its topic
OTHER_TOPIC = 0.02  # by which a word must beat those of the topic that most concepts have
SURE_LOOKS = 0.085  # from which a word of another topic will do
LEAST_LOOKS = 0.05
LEAST_LEAD = 0.0005  # of the best contrast over the next


def suggest_names(
    predictor: Predictor, dataset: Dataset, concepts: Concepts, words: Words | None
) -> tuple[Concept, ...]:
    """The concepts with a new `suggestion`, or none, for each that is neither given nor named."""
    vocabulary = built_in_words() if words is None else own_words(words)
    if not any(map(_is_nameless, concepts)):
        return concepts
    siglip = Siglip(predictor.workers)
    found = portraits(predictor, dataset, concepts, siglip)
    things = choose_words(
        found, siglip.phrases([PROMPT.format(word.subject) for word in vocabulary]), vocabulary
    )
    patterns = _patterns(found.looks @ siglip.phrases([PROMPT.format(each) for each in PATTERNS]).T)
    return tuple(
        replace(concept, suggestion=_compose(concept, thing, pattern)) if _is_nameless(concept) else concept
        for concept, thing, pattern in zip(concepts, things, patterns, strict=True)
    )


def _is_nameless(concept: Concept) -> bool:
    return concept.kind == "discovered" and not concept.name and bool(concept.examples)


def choose_words(found: Portraits, meanings: Floats, vocabulary: Sequence[Word]) -> list[Word | None]:
    """`meanings` has a row for each word."""
    topics = np.array([word.topic for word in vocabulary])
    all_looks, all_contrasts = found.looks @ meanings.T, found.contrasts @ meanings.T
    votes = np.bincount(topics[all_looks.argmax(1)])
    is_usual = (topics == votes.argmax()) & (2 * votes.max() >= votes.sum())
    words: list[Word | None] = []
    for looks, contrasts in zip(all_looks, all_contrasts, strict=True):
        usual_looks = looks[is_usual].max(initial=-1)
        if looks.max() > usual_looks + OTHER_TOPIC:
            words.append(vocabulary[int(looks.argmax())] if looks.max() >= SURE_LOOKS else None)
            continue
        scores = np.where(is_usual & (looks >= usual_looks - PLAUSIBLE), contrasts, -np.inf)
        best, *others = np.sort(scores[np.isfinite(scores)])[::-1]
        lead = best - (others[0] if others else 0)
        words.append(
            vocabulary[int(scores.argmax())] if lead >= LEAST_LEAD and usual_looks >= LEAST_LOOKS else None
        )
    return words


def _patterns(looks: Floats) -> list[str]:
    """The pattern that each concept would have if it has any, against the other concepts."""
    return [PATTERNS[place] for place in (looks - looks.mean(0)).argmax(1)]


def _compose(concept: Concept, word: Word | None, pattern: str) -> str | None:
    if word is None or not word.takes_colour:
        return None if word is None else word.name
    examples = concept.examples[:STRONGEST]
    words = (
        pattern if word.takes_pattern and is_textured(examples) else None,
        colour_of(examples),
        word.name,
    )
    return " ".join(filter(None, words))
