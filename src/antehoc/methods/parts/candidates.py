"""Giving a network its concepts: candidates are scored, each class picks a few, and the rest go."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from antehoc.concepts.corrections import Correction
from antehoc.concepts.signatures import from_signature
from antehoc.config import Settings
from antehoc.data.dataset import Dataset
from antehoc.data.sampling import balanced_rows
from antehoc.methods.parts.dictionary import SAME, Dictionary, build_dictionary, random_dictionary
from antehoc.methods.parts.patches import Patches
from antehoc.methods.parts.selection import Rules, select
from antehoc.methods.parts.tuning import CORRECTED_SHARE, corrected, part_heads
from antehoc.training.batches import targets

SCORED_IMAGES = 6_000  # or 12 a class if that is more
FOCUS = 0.0035  # the cost of a concept whose heat scatters as widely as the median one's
THRESHOLD = 0.05  # where absence ends, between the images of other classes (0) and of a concept's own (1)
ALIKE = 0.8  # the cosine from which a candidate counts as a forbidden concept again


@dataclass(frozen=True)
class Inheritance:
    """What an edit keeps of the run before it."""

    anchors: Tensor  # (kept parts, width)
    settled: Tensor  # (classes, given + kept parts): the pairs that stay
    vacant: Tensor  # (classes,): those that have lost a concept and may pick another


@torch.no_grad()
def choose_concepts(
    patches: Patches,
    train: Dataset,
    pooled: Tensor,
    settings: Settings,
    corrections: Sequence[Correction],
    inherited: Inheritance | None,
) -> list[int | None]:
    """Install the chosen concepts, untuned. Returns each part's place among the inherited, if any."""
    net = patches.engine.net
    encoder, classifier = part_heads(net)
    given, classes = len(net.concept_groups), len(train.classes)
    anchors, spreads = _candidates(patches, train, settings, inherited)
    rows = balanced_rows(train.labels, max(SCORED_IMAGES, 12 * classes), settings.seed)
    sample = train.take(rows)
    labels, attributes = targets(sample, anchors.device)[:2]
    directions = anchors.to(patches.workers.dtype)

    def score(units: Tensor, some: slice) -> Tensor:
        scores = (units @ directions.T).amax(1).half()
        if encoder.attributes is None or attributes is None:
            return scores
        found = corrected(encoder.attributes(units.float()).activations, attributes[some], CORRECTED_SHARE)
        return torch.cat([found.half(), scores], 1)

    torch.manual_seed(settings.seed)
    scores = patches.collect(sample.pictures, score)
    wanted = functional.one_hot(labels, classes).float()
    if not len(encoder.banned):
        wanted = (wanted + net.reference(net.standardise(pooled[rows])).softmax(1)) / 2

    permitted = _permitted(patches, train, anchors, corrections)
    settled = torch.zeros_like(permitted)
    if inherited is not None:
        settled[:, : inherited.settled.shape[1]] = inherited.settled
        permitted = settled | (permitted & inherited.vacant[:, None])
    costs = torch.cat([spreads.new_zeros(given), FOCUS * spreads / (spreads.nanmedian() + 1e-6)])
    limited = torch.arange(len(costs), device=costs.device) >= given
    rules = Rules(settings.per_class, costs, permitted, settled, limited, settings.concepts)
    torch.manual_seed(settings.seed)
    weights, bias = select(scores, wanted, labels, rules, patches.workers.dtype)

    parts = (weights[:, given:] > 0).any(0).nonzero()[:, 0]
    part_weights, cosines = weights[:, given + parts], scores[:, given + parts].float()
    thresholds = _thresholds(cosines, (part_weights > 0)[labels])
    encoder.set_parts(anchors[parts], thresholds, 1.01 - thresholds)
    weights = torch.cat([weights[:, :given], part_weights * encoder.spans], 1)
    classifier.set_weights(weights, weights > 0)
    bias = bias + part_weights @ thresholds
    classifier.bias.copy_(bias - bias.mean())
    kept = 0 if inherited is None else len(inherited.anchors)
    return [place if place < kept else None for place in parts.tolist()]


def _candidates(
    patches: Patches, train: Dataset, settings: Settings, inherited: Inheritance | None
) -> Dictionary:
    """Any inherited anchors first, then new ones unlike them."""
    old = patches.encoder.anchors[:0] if inherited is None else inherited.anchors
    if settings.concepts == 0:
        return Dictionary(old, old.new_zeros(len(old)))
    anchors, spreads = (
        random_dictionary(patches, settings.random_concepts, settings.seed)
        if settings.random_concepts
        else build_dictionary(patches, train, settings.seed)
    )
    new = ~(anchors @ old.T > SAME).any(1)
    return Dictionary(
        torch.cat([old, anchors[new]]), torch.cat([spreads.median().expand(len(old)), spreads[new]])
    )


def _permitted(
    patches: Patches, train: Dataset, anchors: Tensor, corrections: Sequence[Correction]
) -> Tensor:
    """(classes, given + anchors): false where a review forbids the pair."""
    given = () if train.attributes is None else train.attributes.ids
    permitted = anchors.new_ones(len(train.classes), len(given) + len(anchors), dtype=torch.bool)
    for correction in corrections:
        classes = correction.barred(train.classes)
        if correction.signature:
            alike = anchors @ from_signature(correction.signature, patches.encoder) > ALIKE
            permitted[classes, len(given) :] &= ~alike
        elif correction.id in given:
            permitted[classes, given.index(correction.id)] = False
    return permitted


def _thresholds(cosines: Tensor, own: Tensor) -> Tensor:
    """`own` is (images, parts): whether the image's class uses the part."""
    if not cosines.shape[1]:
        return cosines.new_zeros(0)
    inside, outside = (
        cosines.where(mask, torch.nan).nanmedian(0).values.nan_to_num() for mask in (own, ~own)
    )
    return outside.lerp(inside, THRESHOLD).clamp(min=0)
