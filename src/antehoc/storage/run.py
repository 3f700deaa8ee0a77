"""A run in memory, and as files. `docs/reference.md` describes them."""

import json
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import torch
from torch import nn

from antehoc.config import parse
from antehoc.data.dataset import Dataset
from antehoc.errors import AntehocError
from antehoc.nn.backbone import Backbone
from antehoc.nn.catalogue import create_body
from antehoc.nn.network import ConceptNet
from antehoc.results import Epoch, Example
from antehoc.review import Review, check_format
from antehoc.storage.card import OWN_BACKBONE, RUN_FORMAT, Card
from antehoc.storage.folder import CARD, WEIGHTS, RunFolder
from antehoc.storage.manifest import Manifest, from_manifest, to_manifest
from antehoc.storage.tensors import checksum, from_bytes, to_bytes

CHECKED_FILES = (WEIGHTS, "examples.json", "data.json", "metrics.jsonl", "evaluation.json")


@dataclass
class Run:
    """A trained model with its records."""

    card: Card
    net: ConceptNet
    history: tuple[Epoch, ...]
    data: Dataset | bytes = field(repr=False)  # parsed on first use: predicting does not need it
    evaluation: bytes | None = field(default=None, repr=False)  # on the test split, as JSON

    @property
    def dataset(self) -> Dataset:
        if isinstance(self.data, bytes):
            manifest = parse(Manifest, self.data, "data.json is damaged")
            self.data = from_manifest(manifest, self.card.classes, self.card.blank_attributes())
        return self.data

    def files(self) -> dict[str, bytes]:
        """The content of the run's own files, by name."""
        card = self.card
        files = {
            WEIGHTS: to_bytes(self.net.state_dict()),
            "examples.json": to_json(
                {each.id: [asdict(one) for one in each.examples] for each in card.concepts}
            ),
            "data.json": to_json(vars(to_manifest(self.dataset))),
            "metrics.jsonl": metrics_log(self.history),
            "evaluation.json": self.evaluation or b"null",
        }
        card = replace(
            card,
            concepts=tuple(replace(concept, examples=()) for concept in card.concepts),
            checksums={name: checksum(content) for name, content in files.items()},
        )
        review = Review(card.id, card.settings.backbone, card.edits)
        return files | {CARD: to_json(card, indent=1), "review.json": to_json(review, indent=1)}


def to_json(content: Any, indent: int | None = None) -> bytes:
    """A file name that is no valid text loses its odd bytes; all else is kept as typed."""
    return json.dumps(content, default=asdict, indent=indent, ensure_ascii=False).encode(errors="replace")


def metrics_log(history: tuple[Epoch, ...]) -> bytes:
    return b"".join(to_json(epoch) + b"\n" for epoch in history)


def read_card(folder: RunFolder) -> Card:
    if not folder.has_run():
        advice = (
            "Finish it with train --resume." if folder.plan.exists() else "Give a folder that train has made."
        )
        state = "an unfinished training" if folder.plan.exists() else f"not a run: it has no {CARD}"
        raise AntehocError(
            f"{folder.path} {f'is {state}' if folder.path.exists() else 'does not exist'}. {advice}"
        )
    content = folder.read(CARD)
    check_format(content, RUN_FORMAT, str(folder.path / CARD))
    return parse(Card, content, f"{folder.path / CARD} is damaged")


def read_run(folder: RunFolder, own_backbone: nn.Module | None = None) -> Run:
    """Load a run. Nothing is executed, downloaded or read outside the folder."""
    card = read_card(folder)
    files = {name: folder.read(name) for name in CHECKED_FILES}
    for name, content in files.items():
        if checksum(content) != card.checksums.get(name):
            raise AntehocError(f"{folder.path / name} is damaged: its checksum differs. Copy the run again.")
    examples = parse(dict[str, tuple[Example, ...]], files["examples.json"], "examples.json is damaged")
    concepts = tuple(replace(concept, examples=examples.get(concept.id, ())) for concept in card.concepts)
    history = tuple(Epoch(**json.loads(line)) for line in files["metrics.jsonl"].splitlines())
    net = _restore(card, files[WEIGHTS], own_backbone)
    return Run(replace(card, concepts=concepts), net, history, files["data.json"], files["evaluation.json"])


def _restore(card: Card, weights: bytes, body: nn.Module | None) -> ConceptNet:
    settings = card.settings
    if settings.size is None:
        raise AntehocError(f"{CARD} is damaged: it has no image size.")
    if settings.backbone == OWN_BACKBONE and body is None:
        raise AntehocError(
            "This run was trained on a module of your own, and a run holds no code. "
            "Load it from Python: antehoc.load(RUN, backbone=module)"
        )
    if body is None:
        body = _empty_body(settings.backbone, settings.size, trainable=settings.tune != "frozen")
    try:
        net = ConceptNet(
            Backbone(body, settings.size, card.shape),
            len(card.classes),
            len(card.concepts),
            method=settings.method,
            attributes=card.families,
            frozen=settings.tune == "frozen",
        )
        net.load_state_dict(from_bytes(weights), assign=True)
    except Exception as error:  # safetensors and torch share no error type
        cause = (
            "the given backbone" if settings.backbone == OWN_BACKBONE else f"{CARD}, so the run is damaged"
        )
        raise AntehocError(f"The weights do not fit {cause}: {' '.join(str(error).split())[:200]}") from error
    return net.eval()


def _empty_body(name: str, size: int, *, trainable: bool) -> nn.Module:
    """Without the random weights that are about to be replaced, unless it has unstored buffers."""
    with torch.device("meta"):
        body = create_body(name, size, pretrained=False, trainable=trainable)
    if dict(body.named_buffers()).keys() <= body.state_dict().keys():
        return body
    return create_body(name, size, pretrained=False, trainable=trainable)
