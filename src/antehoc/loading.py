"""`load`, apart from `train` so that predicting imports none of the training code."""

from typing import Any

from torch import nn

from antehoc.classifier import Classifier, PathLike
from antehoc.config import configure
from antehoc.storage.folder import RunFolder
from antehoc.storage.run import read_run
from antehoc.workers import Workers


def load(run: PathLike, *, backbone: nn.Module | None = None, **hardware: Any) -> Classifier:
    """Open a run folder.

    `backbone` is needed for a run trained on a module of your own. `hardware` takes `accelerator`,
    `precision` and `devices`, which shares evaluations out among processes.
    """
    folder = RunFolder(run)
    stored = read_run(folder, backbone)
    workers = Workers(configure(hardware)[1], alone="devices" not in hardware)
    workers.launch()
    return Classifier(stored, workers, folder.path)
