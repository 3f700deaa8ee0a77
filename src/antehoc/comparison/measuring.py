"""Every figure of one trained row."""

import time
from dataclasses import asdict
from itertools import cycle, islice
from statistics import median

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from antehoc.classifier import Classifier
from antehoc.comparison.columns import COLUMNS
from antehoc.comparison.folder import Trial
from antehoc.comparison.rows import BLACK_BOX, Row
from antehoc.data.dataset import Dataset
from antehoc.data.images.batches import pixel_batches
from antehoc.evaluation.evaluate import measure_images
from antehoc.model.predictor import Engine
from antehoc.system.workers import Workers
from antehoc.training.objective import Objective

TIMED_BATCHES = 3
WITHOUT_FIDELITY = ("cbm", "senn")


def measure(model: Classifier, row: Row, test: Dataset) -> tuple[Trial, NDArray[np.float32] | None]:
    """The figures and the test activations. `test` has its attributes even if the model never saw them."""
    engine, net, settings = model.engine, model.net, model.settings
    evaluation = measure_images(engine, model.run.info, test).evaluation
    figures = {
        "training_seconds": model.run.info.training_seconds,
        "inference_seconds": _inference_seconds(engine, test),
    }
    if row.method != BLACK_BOX or settings.tune != "frozen":  # a probe is not fitted in epochs
        figures["epoch_seconds"] = _epoch_seconds(model)
    if row.method == BLACK_BOX:  # the one concept that it carries is never trained
        count = _parameters(net.backbone) + _parameters(net.reference)
        figures |= {"accuracy": evaluation.accuracy, "parameters": count, "training_parameters": count}
        return Trial(figures, _device(engine.workers)), None
    found = evaluation.figures()
    figures |= {column.key: found[column.key] for column in COLUMNS if column.key in found}
    figures["parameters"] = _parameters(net)
    figures["training_parameters"] = _parameters(Objective(net, **asdict(settings)))
    if row.method in WITHOUT_FIDELITY:
        del figures["fidelity"]
    return Trial(figures, _device(engine.workers)), engine.collect(test.pictures, "activations")[0]


def _parameters(module: nn.Module) -> int:
    return sum(weight.numel() for weight in module.parameters())


def _epoch_seconds(model: Classifier) -> float:
    """Of the stage in which the backbone learns, or else of the last."""
    history = model.run.history
    stage = model.settings.tune if model.settings.tune != "frozen" else history[-1].stage
    return median(epoch.seconds for epoch in history if epoch.stage == stage)


def _inference_seconds(engine: Engine, test: Dataset) -> float:
    """Whole batches, however few the test images. The first only warms the device up."""
    pictures = list(islice(cycle(test.pictures), engine.batch_size))
    (pixels,) = pixel_batches(pictures, engine.size, len(pictures))
    seconds = []
    for _ in range(1 + TIMED_BATCHES):
        started = time.perf_counter()
        engine.read_pixels(pixels, maps=False)  # it returns arrays, so a GPU has finished by then
        seconds.append(time.perf_counter() - started)
    return median(seconds[1:]) / len(pixels)


def _device(workers: Workers) -> str:
    name = workers.device.type.upper()
    if workers.device.type == "cuda":
        name = torch.cuda.get_device_name(workers.device)
    elif workers.device.type == "cpu":
        name = f"{torch.get_num_threads()}-thread CPU"
    return f"{name}, {'bf16' if workers.dtype == torch.bfloat16 else 'fp32'}"
