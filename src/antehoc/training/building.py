"""From settings and data to an untrained network."""

from copy import deepcopy
from dataclasses import replace

import torch
from torch import nn

from antehoc.config import Settings
from antehoc.data.dataset import Dataset
from antehoc.errors import AntehocError
from antehoc.features.backbone import Backbone, SizeError
from antehoc.features.timm_models import create_body, native_size, patch_side
from antehoc.model.network import ConceptNet
from antehoc.storage.run_info import ID_LENGTH, OWN_BACKBONE
from antehoc.system.progress import log
from antehoc.system.tensors import checksum, to_bytes


def check_combination(settings: Settings, *, annotated: bool) -> None:
    """Refuse options that make no sense together."""
    if settings.method == "cbm" and not annotated:
        raise AntehocError("A concept bottleneck model needs annotated concepts. Give --attributes.")
    if settings.method == "cbm" and settings.concepts:
        raise AntehocError("A concept bottleneck model has only the given attributes. Leave --concepts out.")
    if settings.method == "parts" and settings.rotation:
        raise AntehocError(
            "Part concepts have no rotation task. Use --method sarkar, or leave --rotation out."
        )
    if settings.random_concepts and settings.method != "parts":
        raise AntehocError("Random concepts are a control for --method parts. Leave --random-concepts out.")
    if settings.concepts == 0 and not annotated:
        raise AntehocError(
            "With --concepts 0 there is nothing to explain by. Give --attributes or a larger number."
        )


def build_backbone(settings: Settings, size: int, own: nn.Module | None) -> Backbone:
    """A copy of the user's own module, or the named one. A size that nobody asked for may give way."""
    if own is not None:
        body = deepcopy(own)
        if settings.tune != "frozen" and not any(weight.requires_grad for weight in body.parameters()):
            body.requires_grad_(True)
        return Backbone(body, size)
    try:
        return named_backbone(settings, size)
    except SizeError:
        if settings.size is not None:
            raise
        return named_backbone(settings, native_size(settings.backbone))


def named_backbone(settings: Settings, size: int) -> Backbone:
    """At the nearest size that its patches divide."""
    torch.manual_seed(settings.seed)
    body = create_body(
        settings.backbone, size, pretrained=settings.tune != "scratch", trainable=settings.tune != "frozen"
    )
    patch = patch_side(body)
    if size % patch == 0:
        return Backbone(body, size)
    fitting = patch * max(round(size / patch), 1)
    if settings.size is not None:
        log.info("Using %d px, the nearest size that %d px patches divide.", fitting, patch)
    return named_backbone(settings, fitting)


def feature_space(backbone: Backbone, name: str, *, published: bool) -> str:
    """What signatures are tied to: the name of published weights, and a hash of any others."""
    if published and name != OWN_BACKBONE:
        return name
    return f"{name}@{checksum(to_bytes(backbone.body.state_dict()))[:ID_LENGTH]}"


def build_network(backbone: Backbone, dataset: Dataset, settings: Settings) -> tuple[ConceptNet, Settings]:
    """The network, and the settings with its size and number of concepts filled in."""
    concept_groups = () if dataset.attributes is None else dataset.attributes.concept_groups
    learned = settings.concepts
    if learned is None and (concept_groups or settings.method != "parts"):
        learned = 0 if concept_groups else min(max(2 * len(dataset.classes), 16), 128)
    torch.manual_seed(settings.seed)
    net = ConceptNet(
        backbone,
        len(dataset.classes),
        len(concept_groups) + (learned or 0),
        method=settings.method,
        attributes=concept_groups,
        frozen=settings.tune == "frozen",
    )
    return net, replace(settings, size=backbone.size, concepts=learned)
