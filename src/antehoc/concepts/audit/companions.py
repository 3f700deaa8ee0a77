"""Whether a label leans on its usual companion, as a bicycle may on its rider."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from antehoc.concepts.audit.finding import Finding, Measured
from antehoc.concepts.audit.survey import Survey
from antehoc.concepts.audit.things import EXTENT
from antehoc.concepts.audit.trials import Bench
from antehoc.concepts.concept import Concept
from antehoc.system.arrays import Floats
from antehoc.system.progress import track

USUAL = 0.4  # the share of a label's images that have the companion too
FEWEST_IMAGES = 5  # with both
BEYOND_CHANCE = 1.64  # standard errors
MOST_PAIRS = 8
LEAST_EFFECT = 0.25


def measure_companions(
    bench: Bench, found: Survey, concepts: Sequence[Concept], images: int
) -> list[Measured | None]:
    """The companion is covered where both are, and the label is looked for where it is alone."""
    members = bench.images.members
    together = members.T.astype(np.float32) @ members.astype(np.float32)
    shares = together / together.diagonal().clip(min=1)[:, None]
    np.fill_diagonal(shares, 0)
    usual = members.mean(0)  # what comes with every label alike gives none away
    chance = BEYOND_CHANCE * np.sqrt(usual * (1 - usual) / together.diagonal().clip(min=1)[:, None])
    excess = np.where((shares >= USUAL) & (together >= FEWEST_IMAGES), shares - usual - chance, 0)
    best = np.argsort(-excess, axis=None, kind="stable")[: min(MOST_PAIRS, np.count_nonzero(excess > 0))]
    pairs = [divmod(int(place), len(shares)) for place in best]
    return [
        _measure(bench, found, concepts, images, label, companion, float(shares[label, companion]))
        for label, companion in track(pairs, "Auditing companions", len(pairs))
    ]


def _measure(
    bench: Bench,
    found: Survey,
    concepts: Sequence[Concept],
    images: int,
    label: int,
    companion: int,
    share: float,
) -> Measured | None:
    members, (name, other) = bench.images.members, (bench.images.classes[each] for each in (label, companion))
    with_both = (
        members[:, label] & members[:, companion] & found.answers[:, label] & found.answers[:, companion]
    )
    rows = np.flatnonzero(with_both)[:images].tolist()
    if len(rows) < FEWEST_IMAGES:
        return None
    originals = bench.load(rows)
    heats, borrowed = _evidence(bench, rows, label, companion)
    regions = [bench.region(heat, each, EXTENT) for heat, each in zip(heats, originals, strict=True)]
    cover = bench.cover(rows, originals, regions)
    lost = ~cover.answers_after[:, label]
    alone = members[:, companion] & ~members[:, label]
    fooled = found.answers[alone, label]
    effect = max(lost.mean(), fooled.mean() if len(fooled) >= FEWEST_IMAGES else 0)
    if effect < LEAST_EFFECT:
        return None
    reason = (
        f"{share:.0%} of the images of {name} also show {other}. "
        f"Covering the evidence for {other} ends {lost.sum()} of {len(lost)} answers of {name}."
    )
    if len(fooled):
        reason += f" Of {len(fooled)} images with {other} and no {name}, {fooled.sum()} get {name}."
    ids = tuple(
        concepts[column].id
        for column in np.argsort(-borrowed)[: max(np.count_nonzero(borrowed > borrowed.max() / 2), 1)]
    )
    finding = Finding(
        "companion",
        ids,
        (name, other),
        round(float(effect), 5),
        reason,
        round(float(effect), 3),
        ("--forbid", f"{ids[0]}={name}"),
    )
    drop = cover.before[:, label] - cover.after[:, label]
    return Measured(finding, tuple(bench.exhibits(cover, "covered", drop, 4, label)))


def _evidence(bench: Bench, rows: Sequence[int], label: int, companion: int) -> tuple[list[Tensor], Floats]:
    """The companion's evidence as a map for each image, up to 1; and what concepts give the label there."""
    heats, borrowed = [], np.zeros(bench.predictor.net.concept_count)
    for outputs in bench.predictor.outputs(bench.pictures(rows), maps=True):
        for weights, activations, maps in zip(
            outputs.weights, outputs.activations, outputs.maps, strict=True
        ):
            heat = np.tensordot(weights[companion], maps, 1)
            heat /= heat.max() + 1e-9
            at_peaks = heat.ravel()[maps.reshape(len(maps), -1).argmax(1)]
            borrowed += weights[label] * activations * at_peaks
            heats.append(torch.from_numpy(heat))
    return heats, borrowed
