"""Running an exported file with ONNX Runtime. Nothing here imports PyTorch, which takes seconds."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from antehoc.data.dataset import Scale
from antehoc.data.images.inputs import as_pictures
from antehoc.data.images.parallel import worker_count
from antehoc.errors import AntehocError, import_extra, is_out_of_memory
from antehoc.explanation.batches import Seen, each_picture, one_or_all
from antehoc.explanation.prediction import Answers, Prediction

INPUT = "images"
PIXELS_AT_ONCE = 8 * 224 * 224


def import_runtime() -> ModuleType:
    """Its official builds report their use to Microsoft, unless this is set before they start."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    return import_extra("onnxruntime", "export")


def open_session(model: Path | bytes, threads: int) -> Any:
    runtime = import_runtime()
    options = runtime.SessionOptions()
    options.log_severity_level = 4  # failures are raised as well
    options.intra_op_num_threads = threads  # by default it ignores a cluster job's limits
    return runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


class ExportedClassifier:
    """A file that `export` has written. Get one from `antehoc.load_exported`."""

    def __init__(self, session: Any) -> None:
        about = {key: json.loads(text) for key, text in session.get_modelmeta().custom_metadata_map.items()}
        self.classes: tuple[str, ...] = tuple(about["classes"])
        self.concept_ids: tuple[str, ...] = tuple(about["concept_ids"])
        self._size, self._several = (about["width"], about["height"]), about["several_labels"]
        self._scale = about["pixel_scale"] and Scale(**about["pixel_scale"])
        self._session = session
        self._outputs = [
            each.name for each in session.get_outputs() if each.name in (*Answers._fields, "labels")
        ]

    def predict(self, images: Any, *, activations: bool = False, probabilities: bool = False) -> Any:
        """As `Classifier.predict`."""
        results = self.iter_predict(images, activations=activations, probabilities=probabilities)
        return one_or_all(images, results)

    def iter_predict(
        self, images: Any, *, activations: bool = False, probabilities: bool = False
    ) -> Iterator[Prediction]:
        """`predict` for any number of images in constant memory."""

        def of_batch(seen: Seen) -> Iterator[Prediction]:
            pixels = np.stack([loaded.pixels for _, loaded in seen])
            outputs = dict(zip(self._outputs, self._session.run(self._outputs, {INPUT: pixels}), strict=True))
            likeliest = outputs["probabilities"].argmax(1)[:, None] == np.arange(len(self.classes))
            return Answers(outputs.pop("labels", likeliest), **outputs).predictions(
                [picture.name for picture, _ in seen],
                self.classes,
                self.concept_ids if activations else None,
                several=self._several,
                probabilities=probabilities,
            )

        batch_size = max(PIXELS_AT_ONCE // (self._size[0] * self._size[1]), 1)
        return each_picture(as_pictures(images, self._scale), self._size, batch_size, of_batch)


def load_exported(path: str | os.PathLike[str]) -> ExportedClassifier:
    """Open an ONNX file that `export` has written, to predict with it on the CPU."""
    file = Path(path).expanduser()
    import_runtime()
    if not file.is_file():
        raise AntehocError(f"{path} is not a file. Give one that export has written.")
    try:
        return ExportedClassifier(open_session(file, worker_count()))
    except Exception as error:  # the runtime's errors share no type
        if is_out_of_memory(error):
            raise
        raise AntehocError(
            f"{path} is damaged, another tool's, or from an earlier antehoc. Export the run again."
        ) from error
