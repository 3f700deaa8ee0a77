"""The one model family: a backbone, a reference head, concepts, and a classifier on the concepts."""

from collections.abc import Sequence
from copy import deepcopy
from typing import NamedTuple

import torch
from torch import Tensor, nn

from antehoc.config import METHODS, Method
from antehoc.errors import AntehocError, unknown
from antehoc.features.backbone import Backbone, Features
from antehoc.features.timm_models import create_body
from antehoc.model.classifiers import LinearClassifier, RelevanceNetwork
from antehoc.model.encoders import PartEncoder, PooledEncoder
from antehoc.model.layers import Standardise


class ConceptOutput(NamedTuple):
    """What every method returns. `concept_logits` is `bias` plus `weights * activations`, summed."""

    logits: Tensor  # (images, classes): the answer, which is one of the next two
    concept_logits: Tensor
    reference_logits: Tensor
    activations: Tensor  # (images, concepts), from 0 to 1
    weights: Tensor  # (images, classes, concepts), with 1 for `images` where all share them
    bias: Tensor  # (classes,)
    maps: Tensor | None  # (images, concepts, rows, columns), from 0 to 1


class ConceptNet(nn.Module):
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
        method: Method = "sarkar",
        attributes: int | Sequence[int] = 0,
        size: int = 224,
        frozen: bool = False,
    ) -> None:
        super().__init__()
        concept_groups = tuple(range(attributes) if isinstance(attributes, int) else attributes)
        if method not in METHODS:
            raise unknown("method", method, METHODS)
        if concepts < len(concept_groups):
            raise AntehocError(
                f"{len(concept_groups)} attributes need at least as many concepts, not {concepts}."
            )
        if isinstance(backbone, str):
            backbone = create_body(backbone, size, pretrained=True, trainable=not frozen)
        self.method, self.concept_groups = method, concept_groups
        self.backbone = backbone if isinstance(backbone, Backbone) else Backbone(backbone, size)
        width = self.backbone.width
        self.standardise = Standardise(width)
        self.reference = nn.Linear(width, classes)
        self.encoder: PartEncoder | PooledEncoder = (
            PartEncoder(width, concepts - len(concept_groups), concept_groups)
            if method == "parts"
            else PooledEncoder(width, concepts, concept_groups)
        )
        self.classifier: LinearClassifier | RelevanceNetwork = (
            RelevanceNetwork(width, concepts, classes, None if frozen else deepcopy(self.backbone))
            if method == "senn"
            else LinearClassifier(concepts, classes, signed=method != "parts")
        )
        if frozen:
            self.backbone.requires_grad_(False)

    @property
    def answers_by_concepts(self) -> bool:
        """In the paper's method the concepts only explain; the reference head answers."""
        return self.method != "sarkar"

    @property
    def second_backbone(self) -> Backbone | None:
        """SENN's relevance network may have its own, and then needs the images beside their features."""
        return getattr(self.classifier, "backbone", None)

    @property
    def concept_count(self) -> int:
        if isinstance(self.encoder, PooledEncoder):
            return self.encoder.linear.out_features
        return len(self.concept_groups) + len(self.encoder.directions)

    def forward(self, images: Tensor, maps: bool = True) -> ConceptOutput:
        """`images` is (images, 3, height, width): uint8 pixels, or floats that are already normalised."""
        return self.from_features(self.backbone(images), images, maps)

    def from_features(
        self, features: Features, images: Tensor | None = None, maps: bool = True
    ) -> ConceptOutput:
        """The heads alone. They run in fp32: in bf16 activations tie and contributions do not add up."""
        second = self.second_backbone
        own_view = None if second is None else second(images).pooled.float()
        with torch.autocast(features.pooled.device.type, enabled=False):
            pooled = self.standardise(features.pooled.float())
            if isinstance(self.encoder, PartEncoder):
                activations, heat = self.encoder(features.patches.float(), maps)
            else:
                patches = self.standardise(features.patches.float()).flatten(1, 2) if maps else None
                activations, heat = self.encoder(pooled, patches)
            if isinstance(self.classifier, RelevanceNetwork):
                weights = self.classifier(pooled if own_view is None else own_view)
                concept_logits = (weights * activations[:, None]).sum(2)
            else:
                weights = self.classifier()[None]
                concept_logits = activations @ weights[0].T + self.classifier.bias
            # Where the reference head is only a yardstick, it must not shape the backbone.
            reference_logits = self.reference(pooled.detach() if self.answers_by_concepts else pooled)
        return ConceptOutput(
            logits=concept_logits if self.answers_by_concepts else reference_logits,
            concept_logits=concept_logits,
            reference_logits=reference_logits,
            activations=activations,
            weights=weights,
            bias=self.classifier.bias,
            maps=None if heat is None else heat.transpose(1, 2).unflatten(2, features.patches.shape[1:3]),
        )
