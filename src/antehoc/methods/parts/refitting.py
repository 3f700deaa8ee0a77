"""Carrying out a revision on a trained network."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import torch

from antehoc.concepts.bank import Concepts
from antehoc.concepts.concept import Concept
from antehoc.concepts.corrections import Correction
from antehoc.concepts.signatures import from_signature, typical_patch
from antehoc.features.linear import detections
from antehoc.features.subject_fitting import fit_finder
from antehoc.methods.interface import Fitted, Revision
from antehoc.methods.parts.bans import ban, is_banned_thing, lift
from antehoc.methods.parts.fitting import fit_parts
from antehoc.methods.parts.inheritance import Inheritance
from antehoc.methods.parts.patches import Patches, part_heads
from antehoc.methods.parts.teaching import taught
from antehoc.model.network import Network
from antehoc.training.job import Job


def refit_parts(job: Job, concepts: Concepts, revision: Revision) -> Fitted:
    """All concepts are tuned again, and unless it is local the classes may pick others."""
    patches, train = Patches(job.predictor), job.dataset.split("train")
    removals = list(revision.removals)
    if lifted := [each.signature for each in revision.lifted if each.ban and each.signature]:
        lift(patches, train, lifted)
    if revision.banned:
        ban(patches, train, revision.banned)
        lost = is_banned_thing(patches, train, patches.encoder.unit_directions())
        # Whoever named a concept has seen it as a thing of its own.
        unnamed = [part for part in compress(concepts.parts, lost.tolist()) if part.name is None]
        removals += [Correction(part.id, ban=True) for part in unnamed]
    inherited = _with_lifted(job, _inheritance(job, concepts, removals), revision.lifted)
    if revision.moves_focus:
        hint = revision.subject
        job.net.focus.finder = None if hint is None else fit_finder(job.extractor, train, hint)
        patches.fit_scale(train.pictures)
        inherited = _in_new_features(job, inherited)
    if revision.picks_anew:
        wanted = {each.id for each in revision.lifted}
        stays = [part.id in wanted or _is_vouched_for(part, job.net) for part in inherited.parts]
        stays = [False] * patches.encoder.given + stays
        inherited = replace(inherited, settled=inherited.settled & inherited.settled.new_tensor(stays))
    for name, marked, key in revision.lessons:
        inherited = inherited.with_lesson(Concept(key, "taught", name), *taught(patches, marked))
    inherited = replace(inherited, may_pick=not revision.is_local)
    refitted, anchoring = fit_parts(job, inherited)
    # What was said of a given concept is not in the data.
    return Fitted(
        replace(job.settings, anchoring=anchoring), Concepts([*concepts.of_kind("given"), *refitted.parts])
    )


@torch.no_grad()
def _inheritance(job: Job, concepts: Concepts, removals: list[Correction]) -> Inheritance:
    encoder, classifier = part_heads(job.net)
    barred = torch.from_numpy(concepts.barred(removals, job.dataset.classes)).to(classifier.allowed)
    given_pairs, part_pairs = encoder.by_source(classifier.allowed & ~barred)
    is_taught = barred.new_tensor([part.kind == "taught" for part in concepts.parts])
    is_named = barred.new_tensor([part.name is not None for part in concepts.parts])
    stays = part_pairs.any(0) | (is_taught & ~encoder.by_source(barred)[1].all(0))
    anchors = torch.where(is_named[:, None], encoder.unit_directions(), encoder.anchors)
    scales = torch.stack([encoder.thresholds, encoder.spans], 1).where(is_taught[:, None], torch.nan)
    return Inheritance(
        Concepts(compress(concepts.parts, stays.tolist())),
        anchors[stays],
        scales[stays],
        settled=torch.cat([given_pairs, part_pairs[:, stays]], 1),
    )


def _with_lifted(job: Job, inherited: Inheritance, lifted: Sequence[Correction]) -> Inheritance:
    """A concept that was removed is a candidate again, and returns to any class that was denied it."""
    given = part_heads(job.net)[0].given
    for each in lifted:
        if not each.signature or "/" in each.id:  # an attribute, or no concept of this model's line
            continue
        if each.id not in inherited.parts.ids:
            direction = from_signature(each.signature, job.net)
            part = Concept(each.id, signature=each.signature)
            inherited = inherited.with_part(part, direction, direction.new_full((2,), torch.nan))
        for name in set(each.forbid) & set(job.dataset.classes):
            inherited.settled[job.dataset.classes.index(name), given + inherited.parts.ids.index(each.id)] = (
                True
            )
    return inherited


def _is_vouched_for(part: Concept, net: Network) -> bool:
    """Whether someone has named it, and it lies on any subject."""
    finder = net.focus.finder
    is_in_sight = finder is None or detections(finder.weights, typical_patch(part.signature, net)) > 0.5
    return part.name is not None and bool(is_in_sight)


def _in_new_features(job: Job, inherited: Inheritance) -> Inheritance:
    """Directions mean nothing under another standardisation, so each part starts from its typical patch."""
    encoder, _ = part_heads(job.net)
    encoder.traces = encoder.traces[:0]
    anchors = inherited.anchors.clone()
    for row, part in enumerate(inherited.parts):
        anchors[row] = from_signature(part.signature, job.net)
    return replace(inherited, anchors=anchors, scales=torch.full_like(inherited.scales, torch.nan))
