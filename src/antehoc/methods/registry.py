"""The methods by name, and the two plain modules that users build with those names."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import nn

from antehoc.config import MethodName, Settings, configure
from antehoc.data.dataset import Dataset
from antehoc.errors import AntehocError, unknown
from antehoc.features.backbone import Backbone
from antehoc.features.timm_models import create_body
from antehoc.methods.cbm import Bottleneck
from antehoc.methods.interface import Layout, Method
from antehoc.methods.parts.method import Parts
from antehoc.methods.sarkar import Sarkar
from antehoc.methods.senn import Senn
from antehoc.model.network import Network
from antehoc.tasks import Task
from antehoc.training.objective import WeightedLoss

BY_NAME: dict[str, Method] = {method.name: method for method in (Parts(), Sarkar(), Bottleneck(), Senn())}


def method_named(name: str) -> Method:
    if name not in BY_NAME:
        raise unknown("method", name, BY_NAME)
    return BY_NAME[name]


class ConceptNet(Network):
    """A classifier with concepts, as a plain module.

    `backbone` is a timm name or any module that takes `size` pixel images. `attributes` makes the first
    concepts given ones: their number, or for each a number that the values of one category share.
    """

    def __init__(
        self,
        backbone: nn.Module | str,
        classes: int,
        concepts: int,
        *,
        method: MethodName = "sarkar",
        attributes: int | Sequence[int] = 0,
        size: int = 224,
        frozen: bool = False,
    ) -> None:
        chosen = method_named(method)
        groups = tuple(range(attributes) if isinstance(attributes, int) else attributes)
        if concepts < len(groups):
            raise AntehocError(f"{len(groups)} attributes need at least as many concepts, not {concepts}.")
        if isinstance(backbone, str):
            backbone = create_body(backbone, size, pretrained=True, trainable=not frozen)
        if not isinstance(backbone, Backbone):
            backbone = Backbone(backbone, size)
        heads = partial(chosen.heads, Layout(backbone, classes, concepts, groups, frozen))
        super().__init__(backbone, classes, heads, groups, answers_by_concepts=chosen.answers_by_concepts)
        self.method = chosen
        if frozen:
            self.backbone.requires_grad_(False)


class Objective(WeightedLoss):
    """A network with its decoder and rotation head; `parameters()` gives all that must be optimised.

    `options` are those of `antehoc.train`, such as `rotation=True` or `fidelity_weight=2`.
    """

    def __init__(self, net: ConceptNet, **options: Any) -> None:
        super().__init__(net, net.method, configure(options)[0])


def build_network(backbone: Backbone, dataset: Dataset, settings: Settings) -> tuple[ConceptNet, Settings]:
    """An untrained network, and the settings with its size, concepts and normal class filled in."""
    groups = () if dataset.attributes is None else dataset.attributes.concept_groups
    learned = settings.concepts
    if learned is None:
        learned = 0 if groups else method_named(settings.method).default_concepts(len(dataset.classes))
    torch.manual_seed(settings.seed)
    net = ConceptNet(
        backbone,
        len(dataset.classes),
        len(groups) + (learned or 0),
        method=settings.method,
        attributes=groups,
        frozen=settings.tune == "frozen",
    )
    normal = net.method.normal_class(settings, dataset)
    settings = replace(settings, size=backbone.size, concepts=learned, normal=normal)
    net.set_task(Task.of(dataset.classes, settings, both_sides=len(dataset.classes) == 2))
    return net, settings
