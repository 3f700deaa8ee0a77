"""Carrying out bans and forbidden pairs on a trained network."""

from collections.abc import Sequence
from itertools import compress

import torch

from antehoc.concepts.audit.finding import Finding
from antehoc.concepts.bank import Concepts
from antehoc.concepts.corrections import Correction
from antehoc.methods.parts.bans import ban, lost_to_bans
from antehoc.methods.parts.candidates import Inheritance
from antehoc.methods.parts.fitting import fit_parts
from antehoc.methods.parts.patches import Patches, part_heads
from antehoc.training.job import Job


def refit_parts(
    job: Job, concepts: Concepts, new: Sequence[Correction], findings: Sequence[Finding]
) -> Concepts:
    """Classes that lose a concept pick another, and all are tuned again. Those that stay keep their ids."""
    encoder, classifier = part_heads(job.net)
    removals = [*new, *(Correction(key, ban=True) for key in _hide_banned(job, concepts, new, findings))]
    barred = torch.from_numpy(concepts.barred(removals, job.dataset.classes)).to(classifier.allowed)
    vacant = (classifier.allowed & barred).any(1)
    given_pairs, part_pairs = encoder.by_source(classifier.allowed & ~barred)
    used = part_pairs.any(0)
    parts = Concepts(compress(concepts.of_kind("discovered"), used.tolist()))
    settled = torch.cat([given_pairs, part_pairs[:, used]], 1)
    refitted, _ = fit_parts(job, Inheritance(parts, encoder.anchors[used], settled, vacant))
    # What was said of a given concept is not in the data.
    return Concepts([*concepts.of_kind("given"), *refitted.of_kind("discovered")])


def _hide_banned(
    job: Job, concepts: Concepts, new: Sequence[Correction], findings: Sequence[Finding]
) -> list[str]:
    """Hide the things that the bans show. Returns the ids of the other concepts that were those things."""
    signatures = [each.signature for each in new if each.ban and each.signature]
    if not signatures:
        return []
    patches, train, parts = Patches(job.predictor), job.dataset.split("train"), concepts.of_kind("discovered")
    ban(patches, train, signatures)
    # Whoever named a concept has seen it as a thing of its own.
    lost = [part.id for part in compress(parts, lost_to_bans(patches, train).tolist()) if part.name is None]
    # A stamp's letters and its corner are unlike as patches, yet one thing.
    banned = {each.id for each in new if each.ban}
    stamps = [each.concepts for each in findings if each.kind == "stamp" and banned & set(each.concepts)]
    pieces = [key for stamp in stamps for key in stamp if key in parts.ids and key not in (*banned, *lost)]
    if pieces:
        ban(patches, train, [parts.find(key).signature for key in pieces])
    return [*lost, *pieces]
