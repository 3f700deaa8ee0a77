"""What edits and updates share: a run is fitted again, and set beside what it was."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch

from antehoc.concepts.bank import Concepts
from antehoc.config import Settings
from antehoc.data.dataset import Dataset
from antehoc.data.metadata import balanced_by
from antehoc.data.relabelling import Relabel, relabelled
from antehoc.editing.consequences import consequences
from antehoc.editing.names import named, without_stale_names
from antehoc.features.extractor import FeatureExtractor
from antehoc.methods.interface import Revision
from antehoc.model.predictor import Predictor
from antehoc.storage.new_run import new_run
from antehoc.storage.run import Run
from antehoc.storage.run_info import RunInfo
from antehoc.system.files import to_json
from antehoc.tasks import Task
from antehoc.training.job import Job
from antehoc.training.operating import shift_biases


def refitted(
    old: Run,
    info: RunInfo,
    dataset: Dataset,
    revision: Revision,
    extractor: FeatureExtractor,
    labels: Sequence[Relabel] = (),
    recall: Mapping[str, float | None] | None = None,
) -> Run:
    """`info` has the edits and settings that are to hold; `old` stays as it is."""
    net, settings = old.net.copy(), info.settings
    shift_biases(net, info.classes, info.operating_points, -1)
    if dataset.classes != info.classes:
        net.move_classes(
            torch.tensor([dataset.classes.index(name) for name in info.classes]), len(dataset.classes)
        )
        net.set_task(Task.of(dataset.classes, settings, both_sides=False))
    corrected = weighted(relabelled(dataset, labels), settings)
    if revision.is_local:  # its candidates, and so their ids, must not depend on the rest of the edit
        dataset = weighted(dataset, settings)
    else:  # the regularisation is chosen again, unless it was given
        dataset, settings = corrected, replace(settings, anchoring=info.plan.settings.anchoring)
    job = Job(Predictor(net, extractor), dataset, settings, info.edits)
    concepts = Concepts(info.concepts)
    if revision:
        settings, concepts = info.method.refit(job, concepts, revision, info.concepts_made)
    wanted = {name: share for name, share in {**info.recall, **(recall or {})}.items() if share is not None}
    points = info.method.meet_recall(replace(job, dataset=corrected, settings=settings), wanted)
    before = info
    info = replace(
        info,
        settings=settings,
        classes=dataset.classes,
        operating_points=points,
        ancestors=(*info.ancestors, info.id),
    )
    sees_alike = (
        revision.is_local and not revision.banned and not revision.lessons and info.method.local_concepts
    )
    new = new_run(info, replace(job, dataset=corrected), concepts, only_new=sees_alike)
    late = [
        each
        for each in info.edits
        if each not in old.info.edits and each.id not in Concepts(before.concepts).ids
    ]
    new.info = replace(new.info, concepts=named(new.info.concepts, late, net))
    new.info = without_stale_names(before, new.info, net, revision)
    return compared(old, replace(new, history=new.history or old.history), extractor)


def weighted(dataset: Dataset, settings: Settings) -> Dataset:
    return (
        balanced_by(dataset, settings.balance_by) if settings.balance_by else replace(dataset, emphasis=None)
    )


def compared(old: Run, new: Run, extractor: FeatureExtractor) -> Run:
    """`new`, with the record of how it differs from `old`."""
    found = consequences(old, new, old.predictor(extractor), new.predictor(extractor))
    return replace(new, changes=to_json(found))
