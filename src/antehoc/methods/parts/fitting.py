"""The whole `parts` recipe on a frozen backbone, for a first training and for an edit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from antehoc.concepts.bank import Concepts
from antehoc.config import Settings
from antehoc.data.dataset import Dataset
from antehoc.data.sampling import balanced_rows
from antehoc.methods.parts.candidates import choose_parts
from antehoc.methods.parts.cross_fitting import held_out_logits
from antehoc.methods.parts.dictionary import same_groups
from antehoc.methods.parts.inheritance import Inheritance
from antehoc.methods.parts.patches import Patches, part_heads
from antehoc.methods.parts.recipe import RECIPE, Regularisation
from antehoc.methods.parts.tuning import held_activations, tune
from antehoc.model.network import Network
from antehoc.tasks import Calibration
from antehoc.training.batches import Batch, pooled_feed
from antehoc.training.job import Job
from antehoc.training.probe import fit_reference

SCALED_IMAGES = 20_000


class Trial(NamedTuple):
    """The part heads after tuning with one regularisation."""

    regularisation: Regularisation
    calibration: Calibration
    state: dict[str, Tensor]


def fit_parts(job: Job, inherited: Inheritance | None = None) -> tuple[Concepts, float]:
    """Choose concepts and settings with the validation images held out, then tune on all that may be used.

    Returns the concepts, and the anchoring that they were tuned with.
    """
    net, patches, has_attributes = job.net, Patches(job.predictor), bool(job.net.concept_groups)
    known = _known_images(job, patches)
    train = known.split("train")
    training, validation = slice(len(train)), slice(len(train), None)
    has_validation = len(known) > len(train)

    held = pooled_feed(known, job.extractor).held
    assert held.pooled is not None
    pooled = held.pooled
    penalty = fit_reference(net, held.take(training), held.take(validation))
    reference_logits = net.reference(net.standardise(pooled[validation]))
    rarity = net.task.rarity(held.labels[training], len(known.classes))
    held_out = held.take(validation)
    reference = net.task.calibrate(reference_logits, held_out.labels, rarity, held_out.emphasis)

    if has_attributes:
        held = held._replace(units=patches.all_units(known.pictures))
        if inherited is None:
            _learn_attributes(job, held.take(training))
    parts = choose_parts(job, patches, train, pooled, inherited)
    if not has_attributes:
        favoured = net.task.any_of(held.labels, part_heads(net)[1].allowed)
        favoured[validation] = False  # validation must not know its labels
        held = held._replace(units=patches.top_units(known.pictures, favoured))

    untuned = _snapshot(net)
    learned = held.take(training)
    trial = _best_trial(job, learned, held.take(validation) if has_validation else None)
    calibration = trial.calibration
    # A user's own validation images stay unseen; those that antehoc set aside are the user's training images.
    if has_validation and "val" in job.dataset.made_splits and job.settings.tune != "finetune":
        learned = held
        # A model of more images is right more often than its trial.
        growth = (len(known) / len(train)) ** RECIPE.calibration_growth
        calibration = calibration._replace(factor=calibration.factor * growth)
        fit_reference(net, held, None, penalty)
        net.load_state_dict(untuned, strict=False)
        tune(job, "final, with the validation images", trial.regularisation, learned)
    if inherited is None:
        _favour_rare_values(net, learned)
    parts = _merge_twins(net, parts)
    _set_scale(net, learned)
    net.calibrate(calibration, reference)
    if net.task.several:  # the validation images alone have too few of each label to set its threshold
        logits = held_out_logits(job, held, len(learned.labels), trial.regularisation)
        net.calibrate(net.task.calibrate(logits, held.labels), Calibration())
    return Concepts([*Concepts.from_sources(known.attributes), *parts]), trial.regularisation.anchoring


def cross_fitted(job: Job) -> tuple[Tensor, Tensor]:
    """See `Method.held_out`. Every training and validation image is held out in turn."""
    patches = Patches(job.predictor)
    known = _known_images(job, patches)
    held = pooled_feed(known, job.extractor).held
    if job.net.concept_groups:
        units = patches.all_units(known.pictures)
    else:
        units = patches.top_units(known.pictures, held.labels.new_zeros(len(known), 1, dtype=torch.bool))
    learned = int(np.isin(known.splits, known.learned_splits).sum())
    logits = held_out_logits(job, held._replace(units=units), learned, _ladder(job.settings)[0])
    return logits.cpu(), held.labels.cpu()


def _known_images(job: Job, patches: Patches) -> Dataset:
    """The training images, then the validation images."""
    rows = [np.flatnonzero(job.dataset.splits == name) for name in ("train", "val")]
    known = job.dataset.take(np.concatenate(rows))
    if known.attributes is None:
        return known
    # Attributes need all of an image's patches, so only so many fit; scarce annotations are all kept.
    annotated = ~np.isnan(known.attributes.values).all(1)
    most = max(patches.capacity(), 10 * len(known.classes))
    return known.take(balanced_rows(2 * known.labels + annotated, most, job.settings.seed))


def _snapshot(net: Network) -> dict[str, Tensor]:
    """A copy of all that tuning changes."""
    tuned = ("encoder.", "classifier.")
    return {name: value.clone() for name, value in net.state_dict().items() if name.startswith(tuned)}


def _learn_attributes(job: Job, train: Batch) -> None:
    """Before any class picks among the attributes, they must be recognised."""
    encoder, classifier = part_heads(job.net)
    encoder.set_parts(encoder.anchors[:0], encoder.spans[:0], encoder.spans[:0])
    weights, _ = encoder.by_source(classifier.weight.data)
    allowed, _ = encoder.by_source(classifier.allowed)
    classifier.set_weights(weights, allowed)
    tune(job, "attributes", RECIPE.ladder[0], train)


def _best_trial(job: Job, train: Batch, val: Batch | None) -> Trial:
    """Loosen the regularisation step by step, for as long as that clearly helps on the validation images."""
    net, untuned = job.net, _snapshot(job.net)
    encoder, classifier = part_heads(net)
    rarity = net.task.rarity(train.labels, len(classifier.bias))

    def attempt(regularisation: Regularisation) -> Trial:
        net.load_state_dict(untuned, strict=False)
        tune(job, f"trial, anchoring {regularisation.anchoring:g}", regularisation, train, val)
        calibration = Calibration()
        if val:
            logits, _ = classifier(held_activations(net, val))
            calibration = net.task.calibrate(logits, val.labels, rarity, val.emphasis)
        return Trial(regularisation, calibration, _snapshot(net))

    firmest, *looser = _ladder(job.settings)
    best = attempt(firmest)
    if val and len(encoder.anchors):
        gain = max(RECIPE.clear_gain, RECIPE.clear_gain_in_images / len(val.labels))
        for trial in map(attempt, looser):
            if trial.calibration.loss * (1 + gain) >= best.calibration.loss:
                break
            best = trial
    net.load_state_dict(best.state, strict=False)
    return best


def _ladder(settings: Settings) -> Sequence[Regularisation]:
    """The steps to try. An anchoring that is given gets the schedule of the nearest step."""
    if (anchoring := settings.anchoring) is None:
        return RECIPE.ladder
    nearest = min(RECIPE.ladder, key=lambda step: abs(step.anchoring - anchoring))
    return [replace(RECIPE.ladder[0] if settings.random_concepts else nearest, anchoring=anchoring)]


@torch.no_grad()
def _favour_rare_values(net: Network, learned: Batch) -> None:
    """Take a little of each attribute's frequency out of its score, or rare values go unreported."""
    reader = part_heads(net)[0].attributes
    if reader is not None and learned.attributes is not None:
        share = learned.attributes.nanmean(0).nan_to_num(0.5).clamp(0.01, 0.99)
        alone = reader.squash.siblings.sum(0) == 1
        reader.votes.bias.data -= RECIPE.rarity * torch.where(alone, share.logit(), share.log())


@torch.no_grad()
def _merge_twins(net: Network, parts: Concepts) -> Concepts:
    """Make one part of those that tuning has brought together. Returns those that stay."""
    encoder, classifier = part_heads(net)
    if not parts:
        return parts
    directions = encoder.unit_directions()
    groups = same_groups(directions).tolist()
    is_new = [not part.id and part.kind != "taught" for part in parts]  # one that somebody knows stays
    twins = [groups.index(group) if is_new[place] else place for place, group in enumerate(groups)]
    first = torch.tensor(twins, device=directions.device)
    stay = first.unique()
    given_weights, part_weights = encoder.by_source(classifier.shared_weights())
    summed = torch.zeros_like(part_weights).index_add(1, first, part_weights)
    weights = torch.cat([given_weights, summed[:, stay]], 1)
    classifier.set_weights(weights, weights > 0)
    encoder.set_parts(encoder.anchors[stay], encoder.thresholds[stay], encoder.spans[stay])
    encoder.directions.copy_(directions[stay])
    return Concepts(parts[place] for place in stay.tolist())


@torch.no_grad()
def _set_scale(net: Network, learned: Batch) -> None:
    """Make 1 mean "as strong as in its clearest images"; the weights change so that the answers do not."""
    encoder, classifier = part_heads(net)
    if not len(encoder.spans):
        return
    rows = torch.from_numpy(
        balanced_rows(net.task.first_labels(learned.labels).cpu().numpy(), SCALED_IMAGES, 0)
    )
    _, activations = encoder.by_source(held_activations(net, learned, rows))
    _, is_own = encoder.by_source(net.task.any_of(learned.labels[rows], classifier.allowed))
    own = activations.where(is_own, torch.nan)
    full = torch.cat([some.nanquantile(RECIPE.full_strength, 0) for some in own.split(256, 1)])
    full = full.nan_to_num(1).clamp(min=0.05)
    encoder.spans *= full
    _, part_weights = encoder.by_source(classifier.weight)
    part_weights *= full
