"""The paper's loss, and the training-only heads that it needs."""

from contextlib import nullcontext
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from antehoc.config import configure
from antehoc.features.backbone import Features
from antehoc.model.encoders import PartEncoder
from antehoc.model.network import ConceptNet, ConceptOutput
from antehoc.training import losses
from antehoc.training.augmentation import turn
from antehoc.training.batches import Batch
from antehoc.training.decoder import Decoder, thumbnails

UNTAUGHT_ANCHORING = 0.2  # the labels alone pull less than labels and a teacher do
DECODED_WHEN_FROZEN = 32  # images of a batch: without a backbone to run, the decoder is most of a step
TURNED_SHARE = 1 / 8  # of a batch, run a second time for the rotation task


class Losses(NamedTuple):
    """`total` is the weighted sum of `terms`, which are unweighted."""

    total: Tensor
    terms: dict[str, Tensor]
    logits: Tensor
    concept_logits: Tensor


class Objective(nn.Module):
    """A network with its decoder and rotation head; `parameters()` gives all that must be optimised.

    `options` are those of `antehoc.train`, such as `rotation=True` or `fidelity_weight=2`.
    """

    chance: Tensor

    def __init__(self, net: ConceptNet, **options: Any) -> None:
        super().__init__()
        self.net = net
        self.settings = settings = configure(options)[0]
        decodes = net.method in ("sarkar", "senn") and settings.reconstruction_weight > 0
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
        if settings.random_concepts and isinstance(net.encoder, PartEncoder):
            net.encoder.directions.requires_grad_(False)
        chance = [1 / max(net.concept_groups.count(group), 2) for group in net.concept_groups]
        self.register_buffer("chance", torch.tensor(chance or 0.5), persistent=False)
        self.to(net.reference.weight)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.net.method == "parts":
            # The anchors were found with the stored statistics; a batch's own would move every patch.
            for module in self.net.modules():
                if isinstance(module, nn.BatchNorm2d):
                    module.eval()
        return self

    def forward(self, images: Tensor, labels: Tensor, attributes: Tensor | None = None) -> Losses:
        """The losses of a batch. `attributes` is (images, given concepts), with NaN for unknown."""
        return self.on_batch(Batch(labels, attributes, images))

    def on_batch(self, batch: Batch) -> Losses:
        output, terms = self._on_features(batch) if batch.images is None else self._on_images(batch.images)
        return self._combine(output, terms, batch)

    def _on_images(self, images: Tensor) -> tuple[ConceptOutput, dict[str, Tensor]]:
        images = self.net.backbone.normalise(images)
        inputs, turns = images, None
        if self.rotation_head is not None and self.training:
            turned, turns = turn(images[: max(round(len(images) * TURNED_SHARE), 4)])
            inputs = torch.cat([images, turned.contiguous(memory_format=torch.channels_last)])
        if self._penalises:
            inputs = inputs.detach().requires_grad_()
        # The penalty differentiates twice, which fused attention cannot.
        with sdpa_kernel(SDPBackend.MATH) if self._penalises else nullcontext():
            features = self.net.backbone(inputs)
            output = self.net.from_features(features, inputs, maps=False)
        return self._side_tasks(output, inputs, features.pooled, thumbnails(images), turns)

    def _on_features(self, batch: Batch) -> tuple[ConceptOutput, dict[str, Tensor]]:
        assert batch.pooled is not None
        pooled = batch.pooled if batch.turned is None else torch.cat([batch.pooled, batch.turned])
        # The penalty is taken on standardised features, so that its weight suits any backbone.
        scale = self.net.standardise.deviation
        inputs = (pooled / scale).requires_grad_(self._penalises)
        pooled = inputs * scale
        output = self._from_pooled(pooled)
        thumbs = batch.thumbnails
        originals = None if thumbs is None else self.net.backbone.normalise(thumbs[:DECODED_WHEN_FROZEN])
        return self._side_tasks(output, inputs, pooled, originals, batch.turns)

    def _from_pooled(self, pooled: Tensor) -> ConceptOutput:
        return self.net.from_features(Features(pooled, pooled[:, None, None]), maps=False)

    @property
    def _penalises(self) -> bool:
        return self.net.method == "senn" and self.training and torch.is_grad_enabled()

    def _side_tasks(
        self,
        output: ConceptOutput,
        inputs: Tensor,
        pooled: Tensor,
        originals: Tensor | None,
        turns: Tensor | None,
    ) -> tuple[ConceptOutput, dict[str, Tensor]]:
        """The terms that need no labels, and the output without the turned images at its end."""
        terms = {}
        if not self.net.answers_by_concepts:
            terms["fidelity"] = self._fidelity(output, pooled.detach())
        if self._penalises:
            terms["stability"] = losses.stability_loss(output, inputs)
        if self.rotation_head is not None and turns is not None:
            upright = len(inputs) - len(turns)
            terms["rotation"] = losses.rotation_loss(self.rotation_head(output.activations[upright:]), turns)
            per_image = ("logits", "concept_logits", "reference_logits", "activations", "weights")
            output = output._replace(**{name: getattr(output, name)[:upright] for name in per_image})
        if self.decoder is not None and originals is not None:
            decoded = self.decoder(output.activations[: len(originals)])
            terms["reconstruction"] = losses.reconstruction_loss(decoded, originals)
        return output, terms

    def _fidelity(self, output: ConceptOutput, pooled: Tensor) -> Tensor:
        """Both heads get the training images right, so they are also compared on random blends of them."""
        on_images = losses.fidelity_loss(output.concept_logits, output.reference_logits)
        if not self.training:
            return on_images
        blends = self._from_pooled(pooled.lerp(pooled.roll(1, 0), 3 * torch.rand_like(pooled) - 1))
        return on_images + losses.fidelity_loss(blends.concept_logits, blends.reference_logits.detach())

    def _combine(self, output: ConceptOutput, terms: dict[str, Tensor], batch: Batch) -> Losses:
        net, logits, reference = self.net, output.logits, output.reference_logits
        if net.method == "cbm" and self.settings.cbm_training != "joint":
            logits = output.activations.detach() @ output.weights[0].T + output.bias
        terms["classification"] = losses.classification_loss(logits, batch.labels)
        if net.answers_by_concepts and reference.requires_grad:
            terms["reference"] = losses.classification_loss(reference, batch.labels)
        if isinstance(net.encoder, PartEncoder):
            if not len(net.encoder.banned):  # the reference head sees what is banned, and would teach it back
                terms["fidelity"] = losses.fidelity_loss(output.concept_logits, reference.detach())
            drift = losses.anchoring_loss(net.encoder.unit_directions(), net.encoder.anchors)
            terms["anchoring"] = drift if "fidelity" in terms else UNTAUGHT_ANCHORING * drift
        if batch.attributes is not None:
            terms["attributes"] = losses.attribute_loss(output.activations, batch.attributes, self.chance)
        total = torch.stack([self.weights[name] * term for name, term in terms.items()]).sum()
        return Losses(total, terms, output.logits, output.concept_logits)
