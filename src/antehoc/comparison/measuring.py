"""Every figure of one trained row."""

import time
from itertools import cycle, islice
from statistics import median

import torch
from torch import nn

from antehoc.classifier import Classifier
from antehoc.comparison.columns import COLUMNS
from antehoc.comparison.folder import Trial
from antehoc.comparison.rows import BLACK_BOX, Row
from antehoc.data.dataset import Dataset
from antehoc.evaluation.evaluate import measure_images
from antehoc.model.predictor import Predictor
from antehoc.system.arrays import Floats
from antehoc.system.workers import Workers
from antehoc.training.objective import WeightedLoss

TIMED_BATCHES = 3


def measure(model: Classifier, row: Row, test: Dataset) -> tuple[Trial, Floats | None]:
    """The figures and the test activations. `test` has its attributes even if the model never saw them."""
    predictor, net, settings = model.predictor, model.net, model.settings
    evaluation = measure_images(predictor, model.run.info, test).evaluation
    figures = {
        "training_seconds": model.run.info.training_seconds,
        "inference_seconds": _inference_seconds(predictor, test),
    }
    if row.method != BLACK_BOX or settings.tune != "frozen":  # a probe is not fitted in epochs
        figures["epoch_seconds"] = _epoch_seconds(model)
    if row.method == BLACK_BOX:  # the one concept that it carries is never trained
        count = _parameters(net.backbone) + _parameters(net.reference)
        figures |= {"accuracy": evaluation.accuracy, "parameters": count, "training_parameters": count}
        return Trial(figures, _device(predictor.workers)), None
    found, method = evaluation.figures(), model.run.info.method
    figures |= {column.key: found[column.key] for column in COLUMNS if column.key in found}
    figures["parameters"] = _parameters(net)
    figures["training_parameters"] = _parameters(WeightedLoss(net, method, settings))
    if not method.has_fidelity:
        del figures["fidelity"]
    return Trial(figures, _device(predictor.workers)), predictor.activations(test.pictures)


def _parameters(module: nn.Module) -> int:
    return sum(weight.numel() for weight in module.parameters())


def _epoch_seconds(model: Classifier) -> float:
    """Of the stage in which the backbone learns, or else of the last."""
    history = model.run.history
    stage = model.settings.tune if model.settings.tune != "frozen" else history[-1].stage
    return median(epoch.seconds for epoch in history if epoch.stage == stage)


def _inference_seconds(predictor: Predictor, test: Dataset) -> float:
    """Whole batches, however few the test images. The first only warms the device up.

    Only some rows may answer in int8, so none is timed in it.
    """
    predictor = Predictor(predictor.net, predictor.extractor.exact())
    pictures = list(islice(cycle(test.pictures), predictor.extractor.batch_size))
    (images,) = predictor.extractor.images(pictures)
    seconds = []
    for _ in range(1 + TIMED_BATCHES):
        started = time.perf_counter()
        predictor.from_images(images, maps=False)  # it returns arrays, so a GPU has finished by then
        seconds.append(time.perf_counter() - started)
    return median(seconds[1:]) / len(images)


def _device(workers: Workers) -> str:
    name = workers.device.type.upper()
    if workers.device.type == "cuda":
        name = torch.cuda.get_device_name(workers.device)
    elif workers.device.type == "cpu":
        name = f"{torch.get_num_threads()}-thread CPU"
    return f"{name}, {'bf16' if workers.dtype == torch.bfloat16 else 'fp32'}"
