"""The whole `parts` recipe on a frozen backbone, for a first training and for an edit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from antehoc.concepts.corrections import Correction
from antehoc.config import Settings
from antehoc.data.dataset import Dataset
from antehoc.data.sampling import balanced_rows
from antehoc.methods.parts.candidates import Inheritance, choose_concepts
from antehoc.methods.parts.dictionary import same_groups
from antehoc.methods.parts.patches import Patches
from antehoc.methods.parts.tuning import held_outputs, part_heads, tune
from antehoc.model.network import ConceptNet
from antehoc.training.batches import Batch, Feed, pooled_feed
from antehoc.training.loop import Session
from antehoc.training.probe import calibrate, fit_reference, sharpen_reference

ANCHORINGS = (1.5, 0.25)  # firmest first
CLEAR_GAIN = 0.03  # the share of the validation loss that a looser anchoring must save
RARITY = 0.3
FULL_STRENGTH = 0.99  # the quantile, among its own classes' images, at which a concept reads 1


class Fitted(NamedTuple):
    anchoring: float
    origins: list[int | None]  # each part's place among the inherited ones, if it has one


def fit_parts(
    patches: Patches,
    dataset: Dataset,
    settings: Settings,
    session: Session,
    corrections: Sequence[Correction] = (),
    inherited: Inheritance | None = None,
) -> Fitted:
    """Choose concepts and settings with the validation images held out, then tune on all that may be used."""
    engine, net = patches.engine, patches.engine.net
    _, classifier = part_heads(net)
    known = dataset.take(
        np.concatenate([np.flatnonzero(dataset.splits == name) for name in ("train", "val")])
    )
    if net.concept_groups:
        known = known.take(_rows_that_fit(known, patches.capacity(), settings.seed))
    train, count = known.split("train"), int((known.splits == "train").sum())
    pooled = pooled_feed(known, engine).held
    assert pooled.pooled is not None
    penalty = fit_reference(net, pooled.take(slice(count)), pooled.take(slice(count, None)))
    reference_factor = calibrate(
        net.reference(net.standardise(pooled.pooled[count:])), pooled.labels[count:]
    )[0]

    def halves(feed: Feed) -> tuple[Batch, Feed, Feed]:
        held = feed.held._replace(pooled=pooled.pooled)
        return held, Feed(held.take(slice(count))), Feed(held.take(slice(count, None)))

    if net.concept_groups:
        everything, learning, judging = halves(patches.whole_feed(known))
        if inherited is None:
            _learn_attributes(net, learning, settings, session)
    origins = choose_concepts(patches, train, pooled.pooled, settings, corrections, inherited)
    if not net.concept_groups:
        favoured = classifier.allowed[pooled.labels]
        favoured[count:] = False  # validation must not know its labels
        everything, learning, judging = halves(patches.top_patch_feed(known, favoured))

    untuned = _snapshot(net)
    anchoring, factor = _choose_anchoring(net, learning, judging, settings, session)
    # A user's own validation images stay unseen; those that antehoc set aside are the user's training images.
    if "val" in dataset.made_splits and judging and settings.tune != "finetune":
        learning = Feed(everything)
        factor *= (len(known) / count) ** 0.25  # a model of more images is right more often than its trial
        fit_reference(net, everything, None, penalty)
        net.load_state_dict(untuned, strict=False)
        tune(
            net,
            "final, with the validation images",
            learning,
            replace(settings, anchoring=anchoring),
            session,
        )
    if inherited is None:
        _favour_rare_values(net, learning)
    survivors = _merge_twins(net)
    _set_scale(net, learning)
    classifier.sharpen(factor)
    sharpen_reference(net, reference_factor)
    return Fitted(anchoring, [origins[place] for place in survivors])


def _snapshot(net: ConceptNet) -> dict[str, Tensor]:
    """A copy of all that tuning changes."""
    tuned = ("encoder.", "classifier.")
    return {name: value.clone() for name, value in net.state_dict().items() if name.startswith(tuned)}


def _rows_that_fit(known: Dataset, capacity: int, seed: int) -> np.ndarray:
    """Attributes need all of an image's patches, so only so many fit; scarce annotations are all kept."""
    assert known.attributes is not None
    annotated = ~np.isnan(known.attributes.values).all(1)
    return balanced_rows(2 * known.labels + annotated, max(capacity, 10 * len(known.classes)), seed)


def _learn_attributes(net: ConceptNet, train: Feed, settings: Settings, session: Session) -> None:
    """Before any class picks among the attributes, they must be recognised."""
    encoder, classifier = part_heads(net)
    encoder.set_parts(encoder.anchors[:0], encoder.spans[:0], encoder.spans[:0])
    given = slice(len(net.concept_groups))
    classifier.set_weights(classifier.weight.data[:, given], classifier.allowed[:, given])
    tune(net, "attributes", train, settings, session)


def _choose_anchoring(
    net: ConceptNet, train: Feed, val: Feed, settings: Settings, session: Session
) -> tuple[float, float]:
    """Tune with the firmest anchoring that costs nothing; return it and its calibration."""
    encoder, _ = part_heads(net)
    untuned = _snapshot(net)
    trials = ANCHORINGS if settings.anchoring is None else (settings.anchoring,)
    results: list[tuple[float, float, float, dict[str, Tensor]]] = []
    for anchoring in trials if val and len(encoder.anchors) else trials[:1]:
        net.load_state_dict(untuned, strict=False)
        tune(
            net,
            f"trial, anchoring {anchoring:g}",
            train,
            replace(settings, anchoring=anchoring),
            session,
            val,
        )
        factor, loss = calibrate(held_outputs(net, val)[1], val.held.labels) if val else (1.0, 0.0)
        tuned = _snapshot(net)
        results.append((loss * (1 + CLEAR_GAIN * len(results)), anchoring, factor, tuned))
    _, anchoring, factor, tuned = min(results, key=lambda result: result[0])
    net.load_state_dict(tuned, strict=False)
    return anchoring, factor


@torch.no_grad()
def _favour_rare_values(net: ConceptNet, feed: Feed) -> None:
    """Take a little of each attribute's frequency out of its score, or rare values go unreported."""
    encoder, _ = part_heads(net)
    if encoder.attributes is not None and feed.held.attributes is not None:
        share = feed.held.attributes.nanmean(0).nan_to_num(0.5).clamp(0.01, 0.99)
        alone = encoder.attributes.squash.siblings.sum(0) == 1
        encoder.attributes.votes.bias.data -= RARITY * torch.where(alone, share.logit(), share.log())


@torch.no_grad()
def _merge_twins(net: ConceptNet) -> list[int]:
    """Make one concept of those that tuning has brought together. Returns the places of those that stay."""
    encoder, classifier = part_heads(net)
    given, directions = len(net.concept_groups), encoder.unit_directions()
    if not len(directions):
        return []
    groups = same_groups(directions).tolist()
    first = torch.tensor([groups.index(group) for group in groups], device=directions.device)
    stay = first.unique()
    weights = classifier()
    merged = torch.zeros_like(weights[:, given:]).index_add(1, first, weights[:, given:])[:, stay]
    weights = torch.cat([weights[:, :given], merged], 1)
    classifier.set_weights(weights, weights > 0)
    encoder.set_parts(encoder.anchors[stay], encoder.thresholds[stay], encoder.spans[stay])
    encoder.directions.copy_(directions[stay])
    return stay.tolist()


@torch.no_grad()
def _set_scale(net: ConceptNet, feed: Feed) -> None:
    """Make 1 mean "as strong as in its clearest images"; the weights change so that the answers do not."""
    encoder, classifier = part_heads(net)
    given = len(net.concept_groups)
    if not len(encoder.spans):
        return
    sample = feed.held.take(torch.from_numpy(balanced_rows(feed.held.labels.cpu().numpy(), 20_000, 0)))
    activations: Tensor = held_outputs(net, Feed(sample))[0][:, given:]
    own = classifier.allowed[sample.labels, given:]
    full = torch.cat(
        [some.nanquantile(FULL_STRENGTH, 0) for some in activations.where(own, torch.nan).split(256, 1)]
    )
    full = full.nan_to_num(1).clamp(min=0.05)
    encoder.spans *= full
    classifier.weight[:, given:] *= full
