"""Giving a network its concepts: candidates are scored, each class picks a few, and the rest go."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from antehoc.concepts.bank import NEW, Concepts
from antehoc.concepts.concept import Concept
from antehoc.concepts.signatures import from_signature
from antehoc.config import Settings
from antehoc.data.dataset import Dataset, Picture
from antehoc.data.sampling import balanced_rows
from antehoc.features.units import cosines_with
from antehoc.methods.parts.bans import is_banned_thing
from antehoc.methods.parts.dictionary import Dictionary, dictionary_for
from antehoc.methods.parts.inheritance import Inheritance
from antehoc.methods.parts.patches import Patches, part_heads
from antehoc.methods.parts.recipe import RECIPE
from antehoc.methods.parts.selection import Rules, select
from antehoc.methods.parts.teaching import scaled, takers
from antehoc.methods.parts.tuning import corrected, has_teacher
from antehoc.training.batches import targets
from antehoc.training.job import Job


@torch.no_grad()
def choose_parts(
    job: Job, patches: Patches, train: Dataset, pooled: Tensor, inherited: Inheritance | None
) -> Concepts:
    """Install the chosen concepts, untuned. Returns the parts among them."""
    net, settings = job.net, job.settings
    encoder, classes = patches.encoder, len(train.classes)
    candidates, (anchors, spreads) = _candidates(patches, train, settings, inherited)
    rows = balanced_rows(train.labels, max(RECIPE.scored_images, 12 * classes), settings.seed)
    sample = train.take(rows)
    truth = targets(sample, anchors.device)
    labels = truth.labels
    torch.manual_seed(settings.seed)
    scores = best_scores(patches, sample.pictures, anchors, truth.attributes)
    wanted = net.task.targets(labels, classes)
    if has_teacher(net):
        wanted = (wanted + net.task.probabilities(net.reference(net.standardise(pooled[rows])))) / 2

    is_taught = anchors.new_tensor([concept.kind == "taught" for concept in candidates]).bool()
    permitted = permitted_pairs(job, anchors, is_banned_thing(patches, train, anchors))
    settled = torch.zeros_like(permitted)
    if inherited is not None:
        settled = _settled(inherited, permitted, scores, net.task.targets(labels, classes))
        permitted = settled | (permitted & inherited.may_pick)
    rules = _rules(settings, permitted, settled, spreads, is_taught)
    torch.manual_seed(settings.seed)
    weights, bias = select(net.task, scores, wanted, truth, rules, patches.workers.dtype)

    given_weights, part_weights = encoder.by_source(weights)
    chosen = ((part_weights > 0).any(0) | is_taught).nonzero()[:, 0]
    parts = Concepts(candidates[place] for place in chosen.tolist())
    part_weights = part_weights[:, chosen]
    cosines = encoder.by_source(scores)[1][:, chosen].float()
    thresholds = thresholds_for(cosines, net.task.any_of(labels, part_weights > 0))
    scales = torch.stack([thresholds, 1.01 - thresholds], 1)
    if inherited is not None:
        given = inherited.scales[chosen[chosen < len(inherited.parts)]]
        scales[: len(given)] = given.where(given.isfinite(), scales[: len(given)])
    # A name is given to what a concept is now, so tuning must not make it something else.
    held = is_taught.new_tensor([part.name is not None for part in parts])
    encoder.set_parts(anchors[chosen], scales[:, 0], scales[:, 1], held, is_taught[chosen])
    # The weights were fitted to cosines, and now apply to scores.
    weights = torch.cat([given_weights, part_weights * encoder.spans], 1)
    bias = bias + part_weights @ encoder.thresholds
    _, classifier = part_heads(net)
    classifier.set_weights(weights, weights > 0)
    classifier.bias.copy_(net.task.centred(bias))
    return parts


def _candidates(
    patches: Patches, train: Dataset, settings: Settings, inherited: Inheritance | None
) -> tuple[Sequence[Concept], Dictionary]:
    """Any inherited parts first, then new ones unlike them."""
    parts, old = (
        ((), patches.encoder.anchors[:0]) if inherited is None else (inherited.parts, inherited.anchors)
    )
    seeking = [
        label for label in np.flatnonzero(train.class_sizes).tolist() if label != patches.net.task.normal
    ]
    if settings.concepts == 0 or not seeking or (inherited is not None and not inherited.may_pick):
        return parts, Dictionary(old, old.new_zeros(len(old)))
    anchors, spreads = dictionary_for(patches, train, seeking, settings)
    new = ~(anchors @ old.T > RECIPE.same_concept).any(1)
    old_spreads = spreads.median().expand(len(old))
    dictionary = Dictionary(torch.cat([old, anchors[new]]), torch.cat([old_spreads, spreads[new]]))
    return [*parts, *[NEW] * int(new.sum())], dictionary


def best_scores(
    patches: Patches, pictures: Sequence[Picture], anchors: Tensor, attributes: Tensor | None = None
) -> Tensor:
    """(images, given concepts and anchors): activations, some put right by `attributes`, and best cosines."""
    reader, directions = patches.encoder.attributes, anchors.to(patches.workers.dtype)

    def score(units: Tensor, rows: slice) -> Tensor:
        cosines = cosines_with(units, directions).amax(1).half()
        if reader is None:
            return cosines
        given = reader(units.float()).activations
        given = given if attributes is None else corrected(given, attributes[rows])
        return torch.cat([given.half(), cosines], 1)

    return patches.gather(pictures, score)


def _settled(inherited: Inheritance, permitted: Tensor, scores: Tensor, members: Tensor) -> Tensor:
    """The pairs that stay, and those of the classes that take a concept that has just been taught."""
    settled, known = torch.zeros_like(permitted), inherited.settled.shape[1]
    settled[:, :known] = inherited.settled
    lessons = slice(known - inherited.lessons, known)
    scales = inherited.scales[len(inherited.scales) - inherited.lessons :]
    settled[:, lessons] = permitted[:, lessons] & takers(scaled(scores[:, lessons].float(), scales), members)
    return settled


def _rules(
    settings: Settings, permitted: Tensor, settled: Tensor, spreads: Tensor, is_taught: Tensor
) -> Rules:
    """A taught concept is free and counts toward no limit, but only its settled classes have it."""
    given = (permitted.shape[1] - len(spreads), 0)  # as padding, since those come first
    costs = RECIPE.scatter_cost * spreads / (spreads.nanmedian() + 1e-6) * ~is_taught
    extra, limited = functional.pad(is_taught, given), functional.pad(~is_taught, given)
    permitted = permitted & (settled | ~extra)
    return Rules(
        settings.per_class,
        functional.pad(costs, given),
        permitted,
        settled,
        limited,
        settings.concepts,
        extra,
    )


def permitted_pairs(job: Job, anchors: Tensor, is_banned: Tensor) -> Tensor:
    """(classes, given concepts and anchors): false for a normal class, and for what a review rules out."""
    classes = job.dataset.classes
    given = Concepts.from_sources(job.dataset.attributes).barred(job.corrections, classes)
    parts = is_banned.repeat(len(classes), 1)
    for correction in job.corrections:
        if correction.signature and correction.removes:
            alike = anchors @ from_signature(correction.signature, job.net) > RECIPE.forbidden_again
            parts |= parts.new_tensor(correction.bars(classes))[:, None] & alike
    permitted = ~torch.cat([torch.from_numpy(given).to(parts), parts], 1)
    if job.net.task.normal is not None:
        permitted[job.net.task.normal] = False
    return permitted


def thresholds_for(cosines: Tensor, own: Tensor) -> Tensor:
    """`own` is (images, parts): whether the image's class uses the part."""
    if not cosines.shape[1]:
        return cosines.new_zeros(0)
    inside = cosines.where(own, torch.nan).nanmedian(0).values.nan_to_num()
    outside = cosines.where(~own, torch.nan).nanmedian(0).values.nan_to_num()
    return outside.lerp(inside, RECIPE.threshold).clamp(min=0)
