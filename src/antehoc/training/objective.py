"""The paper's loss, and the training-only heads that it needs."""

from contextlib import nullcontext
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from antehoc.config import Settings
from antehoc.model.network import ConceptOutput, Network
from antehoc.training import losses
from antehoc.training.augmentation import turn
from antehoc.training.batches import Batch
from antehoc.training.decoder import Decoder, thumbnails

DECODED_WHEN_FROZEN = 32  # images of a batch: without a backbone to run, the decoder is most of a step
TURNED_SHARE = 1 / 8  # of a batch, run a second time for the rotation task


class Losses(NamedTuple):
    """`total` is the weighted sum of `terms`, which are unweighted."""

    total: Tensor
    terms: dict[str, Tensor]
    logits: Tensor
    concept_logits: Tensor


class ForwardPass(NamedTuple):
    """A batch on its way through the network. Any turned copies of its images come last."""

    output: ConceptOutput
    inputs: Tensor  # what the network was given: pixels, or scaled features
    pooled: Tensor
    training: bool


class LossTerms:
    """What a method adds to the loss that all methods share, or changes in it."""

    reconstructs = False  # whether its concepts feed a decoder
    differentiates_twice = False  # whether a term is a gradient with respect to the inputs
    keeps_batch_statistics = False  # whether BatchNorm stays as it is while the backbone learns

    def own_losses(self, net: Network, forward: ForwardPass) -> dict[str, Tensor]:
        return {}

    def trained_logits(self, output: ConceptOutput, settings: Settings) -> Tensor:
        """What the classification loss is taken on."""
        return output.logits


class WeightedLoss(nn.Module):
    """A network with its decoder and rotation head; `parameters()` gives all that must be optimised."""

    chance: Tensor

    def __init__(self, net: Network, terms: LossTerms, settings: Settings) -> None:
        super().__init__()
        self.net, self.terms, self.settings = net, terms, settings
        decodes = terms.reconstructs and settings.reconstruction_weight > 0
        self.decoder = Decoder(net.concept_count) if decodes else None
        self.rotation_head = nn.Linear(net.concept_count, 4) if settings.rotation else None
        self.progress = 1.0  # the share of the training that is done; the loop keeps it up to date
        self.weights = {
            "classification": settings.classification_weight,
            "reference": settings.classification_weight,
            "reconstruction": settings.reconstruction_weight,
            "fidelity": 1.0 if settings.fidelity_weight is None else settings.fidelity_weight,
            "attributes": settings.attribute_weight,
            "rotation": settings.rotation_weight,
            "stability": settings.stability_weight,
            "anchoring": 1.0 if settings.anchoring is None else settings.anchoring,
        }
        chance = [1 / max(net.concept_groups.count(group), 2) for group in net.concept_groups]
        self.register_buffer("chance", torch.tensor(chance or 0.5), persistent=False)
        self.to(net.reference.weight)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.terms.keeps_batch_statistics:
            for module in self.net.modules():
                if isinstance(module, nn.BatchNorm2d):
                    module.eval()
        return self

    def forward(self, images: Tensor, labels: Tensor, attributes: Tensor | None = None) -> Losses:
        """The losses of a batch. `attributes` is (images, given concepts), with NaN for unknown."""
        return self.on_batch(Batch(labels, attributes, images))

    def on_batch(self, batch: Batch) -> Losses:
        forward, batch = self._on_features(batch) if batch.images is None else self._on_images(batch)
        net, output, count = self.net, forward.output, len(batch.labels)
        terms = self.terms.own_losses(net, forward)
        if self.rotation_head is not None and batch.turns is not None:
            terms["rotation"] = losses.rotation_loss(
                self.rotation_head(output.activations[count:]), batch.turns
            )
            per_image = ("logits", "concept_logits", "reference_logits", "activations", "weights")
            output = output._replace(**{name: getattr(output, name)[:count] for name in per_image})
        if self.decoder is not None and batch.thumbnails is not None:
            decoded = self.decoder(output.activations[: len(batch.thumbnails)])
            terms["reconstruction"] = losses.reconstruction_loss(
                decoded, net.backbone.normalise(batch.thumbnails)
            )
        logits = self.terms.trained_logits(output, self.settings)
        terms["classification"] = losses.classification_loss(net.task, logits, batch.labels)
        if net.answers_by_concepts and output.reference_logits.requires_grad:
            terms["reference"] = losses.classification_loss(net.task, output.reference_logits, batch.labels)
        if batch.attributes is not None:
            terms["attributes"] = losses.attribute_loss(output.activations, batch.attributes, self.chance)
        total = torch.stack([self.weights[name] * term for name, term in terms.items()]).sum()
        return Losses(total, terms, output.logits, output.concept_logits)

    @property
    def _differentiates(self) -> bool:
        return self.terms.differentiates_twice and self.training and torch.is_grad_enabled()

    def _on_images(self, batch: Batch) -> tuple[ForwardPass, Batch]:
        """The pass, and the batch with the targets of the decoder and the rotation head."""
        assert batch.images is not None
        inputs = images = self.net.backbone.normalise(batch.images)
        if self.decoder is not None:
            batch = batch._replace(thumbnails=thumbnails(images))
        if self.rotation_head is not None and self.training:
            turned, turns = turn(images[: max(round(len(images) * TURNED_SHARE), 4)])
            inputs = torch.cat([images, turned.contiguous(memory_format=torch.channels_last)])
            batch = batch._replace(turns=turns)
        if self._differentiates:
            inputs = inputs.detach().requires_grad_()
        # Fused attention has no second derivative.
        with sdpa_kernel(SDPBackend.MATH) if self._differentiates else nullcontext():
            features = self.net.focus(self.net.backbone, inputs)
            output = self.net.from_features(features, inputs, maps=False)
        return ForwardPass(output, inputs, features.pooled, self.training), batch

    def _on_features(self, batch: Batch) -> tuple[ForwardPass, Batch]:
        assert batch.pooled is not None
        pooled = batch.pooled if batch.turned is None else torch.cat([batch.pooled, batch.turned])
        # A gradient is taken on standardised features, so that its weight suits any backbone.
        scale = self.net.standardise.deviation
        inputs = (pooled / scale).requires_grad_(self._differentiates)
        pooled = inputs * scale
        if batch.thumbnails is not None:
            batch = batch._replace(thumbnails=batch.thumbnails[:DECODED_WHEN_FROZEN])
        return ForwardPass(self.net.from_pooled(pooled), inputs, pooled, self.training), batch
