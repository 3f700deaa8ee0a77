"""What a suspect thing does to the answers: it is covered where it is, and pasted where it is not."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
import torch

from antehoc.concepts.audit.finding import Finding, Measured
from antehoc.concepts.audit.retouching import pasted
from antehoc.concepts.audit.survey import Survey
from antehoc.concepts.audit.suspects import Suspect
from antehoc.concepts.audit.trials import Bench, Trial
from antehoc.concepts.concept import Concept
from antehoc.concepts.statistics import SHOWN
from antehoc.data.images.decoding import Loaded
from antehoc.features.linear import detections
from antehoc.system.arrays import Floats

EXTENT = 0.45  # of a map's top: where the thing ends
LEAST_SHIFT = 0.01  # in probability; a thing that does less, and changes no answer, is no finding


def measure_thing(
    bench: Bench, found: Survey, suspect: Suspect, concepts: Sequence[Concept], images: int
) -> Measured | None:
    """`images` is how many to cover, and how many to paste into."""
    label, name = suspect.label, bench.images.classes[suspect.label]
    strength = found.activations[:, suspect.columns].max(1)
    is_own = found.answers[:, label]
    shows_it = np.flatnonzero(is_own & (strength > 0))
    donors = shows_it[np.argsort(-strength[shows_it], kind="stable")[:images]].tolist()
    others = np.random.default_rng(label).permutation(np.flatnonzero(~is_own))
    hosts = others[np.argsort(strength[others] >= SHOWN, kind="stable")[:images]].tolist()  # best without it
    originals = bench.load(donors)
    regions = _regions(bench, found, suspect, donors, originals)

    cover = bench.cover(donors, originals, regions)
    lost, drop = ~cover.answers_after[:, label], cover.before[:, label] - cover.after[:, label]
    reason = (
        f"{suspect.cause} Covering it changes {lost.sum()} of {len(lost)} answers of {name} "
        f"({-100 * drop.mean():+z.0f} points of probability)."
    )
    effect, shift, exhibits = lost.mean(), drop.mean(), bench.exhibits(cover, "covered", drop, 2, label)
    if hosts:
        paste = _paste(bench, found, suspect, hosts, originals, regions)
        won, rise = paste.answers_after[:, label], paste.after[:, label] - paste.before[:, label]
        reason += (
            f" Pasted into other classes' images, it turns {won.sum()} of {len(won)} into {name} "
            f"({100 * rise.mean():+z.0f} points)."
        )
        effect, shift = max(effect, won.mean()), max(shift, rise.mean())
        exhibits += bench.exhibits(paste, "pasted", rise, 2, label)
    if not effect and shift < LEAST_SHIFT:
        return None
    ids = tuple(concepts[column].id for column in suspect.columns)
    # One changed answer may be chance. Among equal effects marks lead, and then the larger shift.
    beyond_chance = effect if round(effect * images) > 1 else 0
    score = round(float(beyond_chance + (suspect.kind == "stamp") / 100 + max(shift, 0) / 101), 5)
    finding = Finding(suspect.kind, ids, (name,), score, reason, round(float(effect), 3), ("--ban", ids[0]))
    return Measured(finding, tuple(exhibits))


def _regions(
    bench: Bench, found: Survey, suspect: Suspect, rows: Sequence[int], originals: Sequence[Loaded]
) -> list[Floats]:
    """The thing's pixels in each image."""
    heats = []
    for features, outputs in bench.predictor.with_features(bench.pictures(rows), maps=True):
        maps = torch.from_numpy(outputs.maps[:, suspect.columns])
        heat = (maps / (maps.amax((1, 2, 3), keepdim=True) + 1e-9)).amax(1) / EXTENT
        if suspect.kind == "stamp" and found.marks is not None:
            marked = (detections(found.marks, features.patches) > 0.5).float()
            heat = torch.maximum(heat, 2 * features.over_image(marked[:, None])[:, 0].cpu())
        heats += list(heat)
    regions = []
    for heat, each, free in zip(heats, originals, _free(bench, found, suspect, rows, originals), strict=True):
        regions.append(bench.region(heat, each, 1) * free)
    return regions


def _free(
    bench: Bench, found: Survey, suspect: Suspect, rows: Sequence[int], originals: Sequence[Loaded]
) -> list[Floats | float]:
    """Where each image may be changed. A mark can lie anywhere; all else must leave the subject whole."""
    if found.finder is None or suspect.kind == "stamp":
        return [1.0] * len(rows)
    return [1 - subject for subject in bench.subjects(found.finder, rows, originals)]


def _paste(
    bench: Bench,
    found: Survey,
    suspect: Suspect,
    rows: Sequence[int],
    donors: Sequence[Loaded],
    regions: Sequence[Floats],
) -> Trial:
    hosts = bench.load(rows)
    pairs = zip(hosts, _free(bench, found, suspect, rows, hosts), cycle(donors), cycle(regions))
    changed = [pasted(donor.pixels, region * free, host.pixels) for host, free, donor, region in pairs]
    return bench.run(rows, hosts, changed)
