"""What edits and updates share: a run is fitted again, and set beside what it was."""

from copy import deepcopy
from dataclasses import replace

import torch

from antehoc.concepts.bank import Concepts
from antehoc.data.dataset import Dataset
from antehoc.data.metadata import balanced_by
from antehoc.editing.consequences import consequences
from antehoc.editing.names import without_stale_names
from antehoc.features.extractor import FeatureExtractor
from antehoc.methods.interface import Revision
from antehoc.model.network import Network
from antehoc.model.predictor import Predictor
from antehoc.storage.new_run import new_run
from antehoc.storage.run import Run
from antehoc.system.files import to_json
from antehoc.tasks import Task
from antehoc.training.job import Job


def copied(net: Network) -> Network:
    """The backbone is shared, since no edit changes it."""
    return deepcopy(net, {id(net.backbone): net.backbone})


def refitted(old: Run, dataset: Dataset, revision: Revision, extractor: FeatureExtractor) -> Run:
    """`old.info` has the edits and settings that are to hold; `old` stays as it is."""
    info, net, settings = old.info, copied(old.net), old.info.settings
    if dataset.classes != info.classes:
        net.move_classes(
            torch.tensor([dataset.classes.index(name) for name in info.classes]), len(dataset.classes)
        )
        net.set_task(Task.of(dataset.classes, settings.normal, both_sides=False))
    if (
        revision.picks_anew or revision.has_new_images
    ):  # the regularisation is chosen again, unless it was given
        settings = replace(settings, anchoring=info.plan.settings.anchoring)
    dataset = (
        balanced_by(dataset, settings.balance_by) if settings.balance_by else replace(dataset, emphasis=None)
    )
    job = Job(Predictor(net, extractor), dataset, settings, info.edits)
    settings, concepts = info.method.refit(job, Concepts(info.concepts), revision)
    info = replace(info, settings=settings, classes=dataset.classes, ancestors=(*info.ancestors, info.id))
    new = new_run(info, job, concepts)
    new.info = without_stale_names(old.info, new.info, net, revision)
    return replace(
        new, history=new.history or old.history, changes=to_json(consequences(old, new, extractor))
    )
