"""One ONNX file that predicts and explains. `docs/deployment.md` describes it."""

import base64
import io
import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from copy import deepcopy
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from antehoc.data.dataset import Picture
from antehoc.data.images.decoding import load
from antehoc.errors import AntehocError, import_extra, is_out_of_memory
from antehoc.export.onnx_runtime import INPUT, import_runtime, open_session
from antehoc.features.geometry import Geometry
from antehoc.model.decision import decide, weights_for
from antehoc.storage.outputs import ONNX, new_output
from antehoc.storage.run import Run
from antehoc.storage.run_info import RunInfo

RESIZE = (
    "Turn upright, convert to RGB, and resize the whole image to width x height, bicubic with antialiasing."
)
TRACED_BATCH = 2  # a batch of one would be taken for a constant
CHECKED_IMAGES = 5
TOLERANCE = 2e-3


class OnnxOutputs(NamedTuple):
    """The file's outputs. `bias` plus the `contributions` is an explanation's `logit`."""

    probabilities: Tensor  # (images, classes)
    activations: Tensor  # (images, concepts)
    contributions: Tensor  # (images, concepts)
    maps: Tensor  # (images, concepts, rows, columns)
    bias: Tensor  # (images,)
    unfamiliar: Tensor  # (images,)
    concept_answer: Tensor  # (images,): the class that the concepts point to
    familiarity: Tensor  # (images,)


SUBJECT_OUTPUTS = ("outline", "subject_found")  # these follow in a model with a subject; see `Outline`
LABEL_OUTPUTS = ("labels", "label_contributions", "label_bias")  # and these with several labels an image


class Deployed(nn.Module):
    """A copy of a run's network, from (images, height, width, 3) uint8 pixels to `OnnxOutputs`."""

    def __init__(self, run: Run) -> None:
        super().__init__()
        self.net = deepcopy(run.net).to("cpu", torch.float32).requires_grad_(False)
        self.familiar_from = run.info.familiar_from
        self.names = OnnxOutputs._fields + (SUBJECT_OUTPUTS if run.info.subject else ())
        self.names += LABEL_OUTPUTS if self.net.task.several else ()
        self.eval()

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        images = images.permute(0, 3, 1, 2)
        features = self.net.focus(self.net.backbone, images)
        output, outline = self.net.from_features(features, images), features.outline
        assert output.maps is not None
        decision = decide(self.net, output, features)
        rivals = self.net.task.rivals(output.logits)
        has_rival, rivals = (rivals >= 0).float(), rivals.clamp(min=0)
        against = has_rival[:, None] * weights_for(output, rivals) * output.activations
        outputs = OnnxOutputs(
            probabilities=self.net.task.probabilities(output.logits),
            activations=output.activations,
            contributions=decision.contributions - against,
            maps=output.maps,
            bias=output.bias[decision.answers] - has_rival * output.bias[rivals],
            unfamiliar=decision.familiarity < self.familiar_from,
            concept_answer=decision.concept_answers,
            familiarity=decision.familiarity,
        )
        extra: list[Tensor] = [] if outline is None else [outline.heat, outline.found]
        if self.net.task.several:
            by_label = output.weights * output.activations[:, None]
            extra += [decision.found, by_label, output.bias.expand_as(output.logits)]
        return (*outputs, *extra)


def export_onnx(run: Run, path: Path) -> None:
    """Write the file, unless ONNX Runtime would compute something else from it than PyTorch does."""
    import_runtime()  # first, since the others may import it
    onnx, _ = (import_extra(module, "export") for module in ("onnx", "onnxscript"))
    if path.suffix.lower() != ".onnx":
        raise AntehocError(f"{path} is not the name of an ONNX file. Give one that ends in .onnx.")
    module, pixels = Deployed(run), _example_pixels(run)
    with new_output(path, ONNX) as scratch:
        try:
            model = _trace(module, pixels)
            onnx.helper.set_model_props(model, _metadata(run.info, run.net.geometry))
            content = model.SerializeToString()
            del model
            difference = _difference(open_session(content, torch.get_num_threads()), module, pixels)
        except Exception as error:  # the exporter, protobuf and the runtime share no error type
            if is_out_of_memory(error):
                raise
            cause = " ".join(str(error.__cause__ or error).split())[:300].rstrip(".")
            raise AntehocError(
                f"This model cannot be put into one ONNX file: {cause}. "
                "Train with a backbone that torch.onnx can export, of less than 2 GB."
            ) from error
        if difference is not None:
            raise AntehocError(
                f"{path} was not written: ONNX Runtime and PyTorch differ in {difference}. "
                "Upgrade torch, onnxscript and onnxruntime, or train with another backbone."
            )
        scratch.write_bytes(content)


def _example_pixels(run: Run) -> NDArray[np.uint8]:
    """Pictures that the run carries: noise would wake no concept, and so test none."""
    strongest = [concept.examples[0] for concept in run.info.concepts if concept.examples]
    pictures = [Picture(each.image, base64.b64decode(each.context)) for each in strongest]
    places = np.linspace(0, len(pictures) - 1, CHECKED_IMAGES).astype(int)
    return np.stack([load(pictures[place], run.net.geometry.size).pixels for place in places])


def _trace(module: Deployed, pixels: NDArray[np.uint8]) -> Any:
    with _quiet():
        program = torch.onnx.export(
            module,
            (torch.tensor(pixels[:TRACED_BATCH]),),
            input_names=[INPUT],
            output_names=module.names,
            dynamic_shapes=({0: torch.export.Dim("batch", min=TRACED_BATCH)},),  # the file takes one too
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    return program.model_proto


def _metadata(info: RunInfo, geometry: Geometry) -> dict[str, str]:
    facts = {
        "run": info.id,
        "method": info.settings.method,
        "classes": info.classes,
        "concept_ids": [concept.id for concept in info.concepts],
        "concept_names": [concept.title for concept in info.concepts],
        "normal": info.settings.normal or None,
        "several_labels": bool(info.settings.several_labels),
        "familiar_from": info.familiar_from,
        "size": geometry.tile,
        "width": geometry.size[0],
        "height": geometry.size[1],
        "resize": RESIZE,
        "pixel_scale": info.pixel_scale and asdict(info.pixel_scale),
    }
    return {name: json.dumps(value) for name, value in facts.items()}


def _difference(session: Any, module: Deployed, pixels: NDArray[np.uint8]) -> str | None:
    """The first output that is not PyTorch's, with the pictures given together or one by one."""
    expected = module(torch.tensor(pixels))
    for size in (len(pixels), 1):
        batches = [session.run(None, {INPUT: each}) for each in np.split(pixels, len(pixels) // size)]
        for name, wanted, *parts in zip(module.names, expected, *batches, strict=True):
            close = np.isclose(np.concatenate(parts), wanted.numpy(), rtol=TOLERANCE, atol=TOLERANCE)
            # Rounding can tip one picture over a ban's threshold, or a tie between two classes.
            if sum(not picture.all() for picture in close) > 1:
                return f"{name!r} at a batch size of {size}"
    return None


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter logs, warns and prints about its own internals."""
    disabled = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(disabled)
