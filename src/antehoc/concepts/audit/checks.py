"""What is worth a look: concepts that may be shortcuts, and classes that rest on too little."""

from collections.abc import Iterator, Sequence

import numpy as np

from antehoc.concepts.audit.finding import Finding
from antehoc.concepts.audit.stamps import sameness
from antehoc.concepts.concept import Concept, opened
from antehoc.concepts.statistics import STRONGEST
from antehoc.system.arrays import Floats

STAMP = 0.03  # the share of a crop that must return pixel for pixel
BORDER = 0.6  # the share of peaks at the edge; chance gives 0.36
BACKGROUND = 0.8  # heat on the image's rim, as a share of the mean heat
LONE_CONCEPT = 0.6  # of a class's evidence
USED = 0.05  # of a class's evidence
MOST_OF_A_KIND = {"stamp": 50, "border": 10, "background": 10, "single_concept": 5, "restates_class": 3}


def audit(concepts: Sequence[Concept], classes: Sequence[str], evidence: Floats) -> tuple[Finding, ...]:
    """The findings, most urgent first. `evidence` is each concept's mean contribution to each class."""
    positive = evidence.clip(min=0)
    shares = positive / (positive.sum(1, keepdims=True) + 1e-12)
    found = [*_shortcuts(concepts, classes, shares), *_thin_classes(concepts, classes, shares)]
    ranked: list[Finding] = []
    for finding in sorted(found, key=lambda finding: -finding.score):
        if sum(earlier.kind == finding.kind for earlier in ranked) < MOST_OF_A_KIND[finding.kind]:
            ranked.append(finding)
    return tuple(ranked)


def _shortcuts(concepts: Sequence[Concept], classes: Sequence[str], shares: Floats) -> Iterator[Finding]:
    rims = [_rim_heat(concept) for concept in concepts]
    # In textures everything lies everywhere, and nothing is background.
    has_subject = bool(rims) and np.median(rims) < BACKGROUND / 2
    stamps: dict[int, list[tuple[float, int]]] = {}
    for index, concept in enumerate(concepts):
        main, share = int(shares[:, index].argmax()), float(shares[:, index].max())
        users = tuple(
            classes[label] for label in np.argsort(-shares[:, index])[:5] if shares[label, index] >= USED
        )
        stake = f"It gives {share:.0%} of the evidence for {classes[main]}."
        if share == 0:
            continue
        if (same := sameness(concept.examples[:STRONGEST])) >= STAMP:
            stamps.setdefault(main, []).append((same, index))
        elif share >= USED and concept.border_share >= BORDER:
            reason = f"{concept.border_share:.0%} of its peaks lie at the very edge of the image. {stake}"
            yield Finding("border", (concept.id,), users, round(1 + share, 3), reason)
        elif share >= USED and has_subject and rims[index] >= BACKGROUND:
            reason = f"It is spread over the surroundings, where other concepts keep to the subject. {stake}"
            yield Finding("background", (concept.id,), users, round(1 + share, 3), reason)
    for label, marks in stamps.items():
        indices = [index for _, index in sorted(marks, reverse=True)]
        share = float(shares[label, indices].sum())
        reason = (
            "The same mark returns, pixel for pixel, in different images, as a stamp, logo or label would. "
            f"It gives {share:.0%} of the evidence for {classes[label]}."
        )
        yield Finding(
            "stamp",
            tuple(concepts[index].id for index in indices),
            (classes[label],),
            round(3 + share, 3),
            reason,
        )


def _thin_classes(concepts: Sequence[Concept], classes: Sequence[str], shares: Floats) -> Iterator[Finding]:
    for name, own in zip(classes, shares, strict=True):
        if own.max(initial=0) >= LONE_CONCEPT:
            reason = f"One concept gives {own.max():.0%} of the evidence for {name}. Check that it is sound."
            yield Finding(
                "single_concept",
                (concepts[own.argmax()].id,),
                (name,),
                round(0.5 + float(own.max()) / 2, 3),
                reason,
            )
        restating = [
            index
            for index in np.argsort(-own)
            if concepts[index].restates == name
            and concepts[index].kind == "discovered"
            and own[index] >= USED
        ]
        if restating:
            share = float(own[restating].sum())
            reason = (
                f"{share:.0%} of the evidence for {name} comes from concepts that appear in nearly all "
                "its images and hardly any others. Check that they show a real feature, not just the class."
            )
            ids = tuple(concepts[index].id for index in restating)
            yield Finding("restates_class", ids, (name,), round(share / 2, 3), reason)


def _rim_heat(concept: Concept) -> float:
    heat = np.mean([np.asarray(opened(example.heat)) for example in concept.examples[:STRONGEST]], 0)
    if min(heat.shape) < 4:
        return 0.0
    rim = (heat.sum() - heat[1:-1, 1:-1].sum()) / (heat.size - heat[1:-1, 1:-1].size)
    return float(rim / (heat.mean() + 1e-6))
