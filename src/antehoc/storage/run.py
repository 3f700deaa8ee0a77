"""A run in memory, and as files. `docs/reference.md` describes them."""

import json
from copy import deepcopy
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import torch
from torch import nn

from antehoc.concepts.concept import Example
from antehoc.config import OWN_BACKBONE, parse
from antehoc.data.dataset import Dataset
from antehoc.errors import AntehocError
from antehoc.features.backbone import Backbone
from antehoc.features.extractor import FeatureExtractor
from antehoc.features.precision import fastest
from antehoc.features.timm_models import create_body
from antehoc.methods.registry import ConceptNet
from antehoc.model.fast_path import answering
from antehoc.model.network import Network
from antehoc.model.predictor import Predictor
from antehoc.storage.data_file import DataFile, from_data_file, to_data_file
from antehoc.storage.folder import (
    BASELINE,
    CHANGES,
    CHECKED_FILES,
    EXHIBITS,
    INFO,
    REVIEW,
    WEIGHTS,
    RunFolder,
)
from antehoc.storage.migration import upgraded_info, upgraded_weights
from antehoc.storage.review_file import check_format
from antehoc.storage.run_info import RUN_FORMAT, RunInfo
from antehoc.system.files import to_json
from antehoc.system.tensors import checksum, from_bytes, to_bytes
from antehoc.tasks import Task
from antehoc.training.history import Epoch, metrics_log


@dataclass
class Run:
    """A trained model with its records."""

    info: RunInfo
    net: Network
    history: tuple[Epoch, ...]
    data: Dataset | bytes = field(repr=False)  # parsed on first use: predicting does not need it
    evaluation: bytes | None = field(default=None, repr=False)  # on the test split, as JSON
    exhibits: bytes = field(default=b"[]", repr=False)  # a list of them for each finding, as JSON
    changes: bytes = field(default=b"null", repr=False)  # the consequences of the last refit, as JSON
    baseline: bytes = field(default=b"", repr=False)  # for monitoring, once it is measured

    @property
    def dataset(self) -> Dataset:
        if isinstance(self.data, bytes):
            data_file = parse(DataFile, self.data, "data.json is damaged")
            info = self.info
            self.data = from_data_file(data_file, info.classes, info.blank_attributes(), info.pixel_scale)
        return self.data

    def learning(self, extractor: FeatureExtractor) -> FeatureExtractor:
        """In the precision in which this run learns, on this machine."""
        return fastest(extractor, self.net.int8_ranges)

    def predictor(self, extractor: FeatureExtractor) -> Predictor:
        """The one whose answers users get."""
        return answering(self.net, extractor, self.info.fast_path)

    def files(self) -> dict[str, bytes]:
        """The content of the run's own files, by name."""
        info = self.info
        files = {
            WEIGHTS: to_bytes(self.net.state_dict()),
            "examples.json": to_json(
                {each.id: [asdict(one) for one in each.examples] for each in info.concepts}
            ),
            "data.json": to_json(vars(to_data_file(self.dataset))),
            "metrics.jsonl": metrics_log(self.history),
            "evaluation.json": self.evaluation or b"null",
            EXHIBITS: self.exhibits,
            CHANGES: self.changes,
            BASELINE: self.baseline,
        }
        info = replace(
            info,
            concepts=tuple(replace(concept, examples=()) for concept in info.concepts),
            checksums={name: checksum(content) for name, content in files.items()},
        )
        return files | {INFO: sealed(json.loads(to_json(info))), REVIEW: to_json(info.review, indent=1)}


def sealed(info: dict[str, Any]) -> bytes:
    """`run.json`, with a checksum of what it says, however it is laid out."""
    return to_json(info | {"seal": _seal(info)}, indent=1)


def _seal(info: dict[str, Any]) -> str:
    return checksum(json.dumps(info | {"seal": None}, sort_keys=True).encode())


def read_info(folder: RunFolder) -> RunInfo:
    if not folder.has_run():
        raise AntehocError(_why_no_run(folder))
    path, content = folder.path / INFO, folder.read(INFO)
    check_format(content, RUN_FORMAT, str(path))
    info = parse(RunInfo, content, f"{path} is damaged")
    fields = json.loads(content)
    if info.format == 1 and "seal" not in fields:
        return upgraded_info(info, fields)
    if fields.get("seal") != _seal(fields):
        raise AntehocError(f"{path} is damaged: it has changed since it was saved. Copy the run again.")
    return info


def _why_no_run(folder: RunFolder) -> str:
    if folder.plan.exists():
        return f"{folder.path} is an unfinished training. Finish it with train --resume."
    if (folder.path / INFO).exists():
        return f"{folder.path / INFO} is damaged, or another tool's. Give a folder that train has made."
    state = f"is not a run: it has no {INFO}" if folder.path.exists() else "does not exist"
    return f"{folder.path} {state}. Give a folder that train has made."


def read_run(folder: RunFolder, own_backbone: nn.Module | None = None) -> Run:
    """Load a run. Nothing is executed, downloaded or read outside the folder."""
    info = read_info(folder)
    later = {EXHIBITS: Run.exhibits, CHANGES: Run.changes, BASELINE: Run.baseline}
    files = {name: folder.read(name) for name in CHECKED_FILES if name in info.checksums or name not in later}
    for name, content in files.items():
        if checksum(content) != info.checksums.get(name):
            raise AntehocError(f"{folder.path / name} is damaged: its checksum differs. Copy the run again.")
    examples = parse(dict[str, tuple[Example, ...]], files["examples.json"], "examples.json is damaged")
    concepts = tuple(replace(concept, examples=examples.get(concept.id, ())) for concept in info.concepts)
    history = tuple(Epoch(**json.loads(line)) for line in files["metrics.jsonl"].splitlines())
    net = _restore(info, files[WEIGHTS], own_backbone)
    records = (
        (later | files)[name] for name in ("data.json", "evaluation.json", EXHIBITS, CHANGES, BASELINE)
    )
    return Run(replace(info, concepts=concepts), net, history, *records)


def _restore(info: RunInfo, weights: bytes, body: nn.Module | None) -> ConceptNet:
    settings = info.settings
    if settings.size is None:
        raise AntehocError(f"{INFO} is damaged: it has no image size.")
    if settings.backbone == OWN_BACKBONE and body is None:
        raise AntehocError(
            "This run was trained on a module of your own, and a run holds no code. "
            "Load it from Python: antehoc.load(RUN, backbone=module)"
        )
    if body is None:
        body = _empty_body(settings.backbone, settings.size, trainable=settings.tune != "frozen")
    else:
        body = deepcopy(body)
    try:
        net = ConceptNet(
            Backbone(body, settings.size, info.shape).tiled(*info.tiles),
            len(info.classes),
            len(info.concepts),
            method=settings.method,
            attributes=info.concept_groups,
            frozen=settings.tune == "frozen",
        )
        net.load_state_dict(upgraded_weights(from_bytes(weights)), assign=True)
    except Exception as error:  # safetensors and torch share no error type
        cause = (
            "the given backbone" if settings.backbone == OWN_BACKBONE else f"{INFO}, so the run is damaged"
        )
        raise AntehocError(f"The weights do not fit {cause}: {' '.join(str(error).split())[:200]}") from error
    net.set_task(Task.of(info.classes, settings, both_sides=info.both_sides))
    if net.focus.veil is not None:
        net.focus.veil.looks_again = info.bans_look_again
    return net.eval()


def _empty_body(name: str, size: int, *, trainable: bool) -> nn.Module:
    """Without the random weights that are about to be replaced, unless it has unstored buffers."""
    with torch.device("meta"):
        body = create_body(name, size, pretrained=False, trainable=trainable)
    if dict(body.named_buffers()).keys() <= body.state_dict().keys():
        return body
    return create_body(name, size, pretrained=False, trainable=trainable)
