"""The audit: pixels are changed, and what moves the answers is reported."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from antehoc.concepts.audit.companions import measure_companions
from antehoc.concepts.audit.finding import Measured
from antehoc.concepts.audit.surroundings import measure_surroundings
from antehoc.concepts.audit.survey import survey
from antehoc.concepts.audit.suspects import suspects
from antehoc.concepts.audit.things import measure_thing
from antehoc.concepts.audit.trials import Bench
from antehoc.concepts.concept import Concept
from antehoc.concepts.statistics import SHOWN
from antehoc.data.dataset import Dataset
from antehoc.data.sampling import balanced_sample
from antehoc.model.predictor import Predictor
from antehoc.system.arrays import Floats
from antehoc.system.progress import track

SURVEYED_IMAGES = 1_000

# Changed images cost as much as the data set's own, so there are few enough to add a fifth at most.
MOVED_SHARE, MOVED_IMAGES = 0.025, (30, 200)
TRIED_IMAGES = (6, 12)  # of one suspect, to cover and again to paste into
IMAGES_A_SUSPECT, SUSPECTS = 250, (3, 20)


@torch.no_grad()
def audit(
    predictor: Predictor, dataset: Dataset, concepts: Sequence[Concept], evidence: Floats
) -> list[Measured]:
    """The findings, largest effect first. `evidence` is each concept's mean contribution to each class."""
    bench = Bench(predictor, balanced_sample(dataset.split("train"), SURVEYED_IMAGES))
    found = survey(bench, len(dataset))
    positive = evidence.clip(min=0)
    shares = positive / (positive.sum(1, keepdims=True) + 1e-12)
    doubted = suspects(concepts, shares, found)
    marks = [each for each in doubted if each.kind == "stamp"]
    most = np.clip(len(marks) + max(len(dataset) // IMAGES_A_SUSPECT, 2), *SUSPECTS)
    tried, images = doubted[:most], int(np.clip(len(dataset) // 50, *TRIED_IMAGES))
    results = [
        measure_thing(bench, found, each, concepts, images) for each in track(tried, "Auditing", len(tried))
    ]

    if found.finder is not None:
        # A mark would move with the surroundings, and be reported twice.
        marked = (found.activations[:, [column for each in marks for column in each.columns]] >= SHOWN).any(1)
        count = int(np.clip(MOVED_SHARE * len(dataset), *MOVED_IMAGES))
        if moved := measure_surroundings(bench, found.finder, np.flatnonzero(~marked), count):
            ids = tuple(concepts[each.columns[0]].id for each in doubted if each.kind != "stamp")
            results.insert(0, moved._replace(finding=replace(moved.finding, concepts=ids)))
    if dataset.tags is not None:
        results += measure_companions(bench, found, concepts, images)
    return sorted(filter(None, results), key=lambda each: -each.finding.score)
