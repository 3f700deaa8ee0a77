"""The one network: a backbone, a reference head, concepts, and a classifier on the concepts."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from antehoc.features.backbone import Backbone, Features
from antehoc.features.focus import Focus
from antehoc.features.geometry import Geometry
from antehoc.model.classifiers import ConceptClassifier, LinearClassifier
from antehoc.model.encoders import Encoder
from antehoc.model.layers import Standardise
from antehoc.model.likeness import Likeness
from antehoc.tasks import Calibration, Task

Heads = tuple[Encoder, ConceptClassifier]


class ConceptOutput(NamedTuple):
    """What every method returns. `concept_logits` is `bias` plus `weights * activations`, summed."""

    logits: Tensor  # (images, classes): the answer, which is one of the next two
    concept_logits: Tensor
    reference_logits: Tensor
    activations: Tensor  # (images, concepts), from 0 to 1
    weights: Tensor  # (images, classes, concepts), with 1 for `images` where all share them
    bias: Tensor  # (classes,)
    maps: Tensor | None  # (images, concepts, rows, columns) over the whole image, from 0 to 1


class Network(nn.Module):
    """`heads` makes what a method puts on the backbone. The first concepts are the given ones."""

    int8_ranges: Tensor | None  # of the backbone, for the fast path

    def __init__(
        self,
        backbone: Backbone,
        classes: int,
        heads: Callable[[], Heads],
        concept_groups: Sequence[int] = (),
        *,
        answers_by_concepts: bool,
    ) -> None:
        super().__init__()
        self.task = Task()
        self.concept_groups = tuple(concept_groups)
        self.answers_by_concepts = answers_by_concepts  # else they only explain the reference head's answer
        self.backbone = backbone
        self.focus = Focus()
        self.standardise = Standardise(backbone.width)
        self.reference = nn.Linear(backbone.width, classes)
        self.encoder, self.classifier = heads()
        self.likeness: Likeness | None = None
        self.register_buffer("int8_ranges", None)
        self.register_load_state_dict_pre_hook(_make_room)

    def copy(self) -> Self:
        """With heads of its own. The backbone is shared, since no edit changes it."""
        return deepcopy(self, {id(self.backbone): self.backbone})

    def set_task(self, task: Task) -> None:
        self.task = task
        self.encoder.suit(task, self.backbone.geometry)

    @property
    def second_backbone(self) -> Backbone | None:
        """A classifier may have its own, and then needs the images beside their features."""
        return getattr(self.classifier, "backbone", None)

    @property
    def geometry(self) -> Geometry:
        """That of the images that it takes."""
        return self.focus.geometry(self.backbone)

    @property
    def concept_count(self) -> int:
        return self.classifier.concepts

    def forward(self, images: Tensor, maps: bool = True) -> ConceptOutput:
        """`images` is (images, 3, height, width): uint8 pixels, or floats that are already normalised."""
        return self.from_features(self.focus(self.backbone, images), images, maps)

    def from_features(
        self, features: Features, images: Tensor | None = None, maps: bool = True
    ) -> ConceptOutput:
        """The heads alone. They run in fp32: in bf16 activations tie and contributions do not add up."""
        second = self.second_backbone
        own_view = None if second is None else second(images).pooled.float()
        with torch.autocast(features.pooled.device.type, enabled=False):
            activations, heat = self.encoder(features, self.standardise, maps)
            output = self.from_activations(activations, features.pooled, own_view)
            if heat is not None:
                heat = features.over_image(heat.transpose(1, 2).unflatten(2, features.patches.shape[1:3]))
        return output._replace(maps=heat)

    def from_activations(
        self, activations: Tensor, pooled: Tensor, own_view: Tensor | None = None
    ) -> ConceptOutput:
        """The two classifiers alone. `own_view` is what a second backbone makes of the images."""
        pooled = self.standardise(pooled.float())
        concept_logits, weights = self.classifier(activations, pooled if own_view is None else own_view)
        # Where the reference head is only a yardstick, it must not shape the backbone.
        reference_logits = self.reference(pooled.detach() if self.answers_by_concepts else pooled)
        return ConceptOutput(
            logits=concept_logits if self.answers_by_concepts else reference_logits,
            concept_logits=concept_logits,
            reference_logits=reference_logits,
            activations=activations,
            weights=weights,
            bias=self.classifier.bias,
            maps=None,
        )

    def from_pooled(self, pooled: Tensor) -> ConceptOutput:
        """For heads that need no patches."""
        return self.from_features(Features(pooled, pooled[:, None, None]), maps=False)

    def move_classes(self, places: Tensor, count: int) -> None:
        """Make room for new classes: there are now `count`, and the old ones have these places."""
        assert isinstance(self.classifier, LinearClassifier)
        old, device = self.classifier, self.reference.weight.device
        weight, allowed, bias = (
            each.new_zeros(count, *each.shape[1:]).index_copy(0, places.to(device), each.detach())
            for each in (old.weight, old.allowed, old.bias)
        )
        old.set_weights(weight, allowed)
        old.bias = nn.Parameter(bias)
        self.reference = nn.Linear(self.backbone.width, count, device=device)

    def calibrate(self, concepts: Calibration, reference: Calibration) -> None:
        """Make the calibrations part of the heads' weights."""
        self.classifier.sharpen(concepts.factor)
        self.classifier.bias.data += concepts.offsets
        self.reference.weight.data *= reference.factor
        self.reference.bias.data.mul_(reference.factor).add_(reference.offsets)


def _make_room(net: Network, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    if (known := state.get(f"{prefix}likeness.known")) is not None:
        net.likeness = Likeness(*known.shape).to(known.device)
    if (ranges := state.get(f"{prefix}int8_ranges")) is not None:
        net.int8_ranges = ranges.clone()
