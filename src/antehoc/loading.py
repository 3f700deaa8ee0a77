"""`load`, apart from `train` so that predicting imports none of the training code."""

from typing import Any

from torch import nn

from antehoc.classifier import Classifier, PathLike
from antehoc.config import configure
from antehoc.export import hub
from antehoc.features.extractor import FeatureExtractor
from antehoc.storage.folder import RunFolder
from antehoc.storage.run import read_run
from antehoc.system.global_state import state_restored
from antehoc.system.workers import Workers


@state_restored()
def load(run: PathLike, *, backbone: nn.Module | None = None, **hardware: Any) -> Classifier:
    """Open a run folder, or `hf://user/repo` on the Hugging Face Hub, with an optional `@revision`.

    `backbone` is needed for a run trained on a module of your own. `hardware` takes `accelerator`,
    `precision` and `devices`, which shares evaluations out among processes.
    """
    remote = hub.is_address(run)
    folder = RunFolder(hub.download(run) if remote else run)
    stored = read_run(folder, backbone)
    workers = Workers(configure(hardware)[1], alone="devices" not in hardware)
    workers.launch()
    # The next download would undo whatever was saved into the cache.
    return Classifier(stored, FeatureExtractor(stored.net.backbone, workers), None if remote else folder.path)
