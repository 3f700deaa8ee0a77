"""Moving the chosen concepts off their anchors, as far as the labels ask and the anchoring allows."""

import math
from dataclasses import asdict
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from antehoc.config import Settings
from antehoc.model.classifiers import LinearClassifier
from antehoc.model.encoders import PartEncoder
from antehoc.model.network import ConceptNet, ConceptOutput
from antehoc.training.batches import Batch, Feed
from antehoc.training.loop import Session, Stage, fit
from antehoc.training.objective import Objective

BATCH_SIZE = 128
FEWEST_STEPS = 240
FEWEST_EPOCHS = 3
LEAK_ENDS = 0.6  # of the training
PLENTY_OF_PATCHES = 48  # with at least this many, each step sees a random half
CORRECTED_SHARE = 0.5
CONCEPT_DROPOUT = 0.2
STRAY = 0.35  # the size of the shift by other images' patches
THRESHOLD_RATE = 2e-3


class PartObjective(Objective):
    """The objective on held patches. The reference head stays as it is, and teaches."""

    def train(self, mode: bool = True) -> Self:
        """No head has a mode, and walking the idle backbone would take as long as a small set's epoch."""
        self.training = mode
        return self

    def _on_features(self, batch: Batch) -> tuple[ConceptOutput, dict[str, Tensor]]:
        net, units = self.net, batch.units
        assert units is not None and batch.pooled is not None
        encoder, classifier = part_heads(net)
        if self.training:
            units = _disturbed(units)
        units = units if torch.is_autocast_enabled(units.device.type) else units.float()
        leak = max(1 - self.progress / LEAK_ENDS, 0) if self.training else 0
        activations = encoder.from_units(units, maps=False, leak=leak).activations
        with torch.autocast(units.device.type, enabled=False):
            weights, bias = classifier(), classifier.bias
            seen = self._as_taught(activations, batch.attributes) if self.training else activations
            logits = seen @ weights.T + bias
            reference = net.reference(net.standardise(batch.pooled)).detach()
        return ConceptOutput(logits, logits, reference, activations, weights[None], bias, None), {}

    def _as_taught(self, activations: Tensor, attributes: Tensor | None) -> Tensor:
        """Dropping concepts at random makes each a detector in its own right."""
        given = len(self.net.concept_groups)
        activations = corrected(activations, attributes, CORRECTED_SHARE)
        return torch.cat(
            [activations[:, :given], functional.dropout(activations[:, given:], CONCEPT_DROPOUT)], 1
        )


def _disturbed(units: Tensor) -> Tensor:
    """A random half of each image's patches, shifted by other images' patches as a changed context would."""
    images, patches, width = units.shape
    kept = patches // 2 if patches >= PLENTY_OF_PATCHES else patches
    rows = torch.rand(images, patches, device=units.device).topk(kept).indices
    rows += patches * torch.arange(images, device=units.device)[:, None]
    units = units.flatten(0, 1).index_select(0, rows.flatten()).view(images, kept, width)
    return units.add_(units[:, :1].roll(1, 0) - units[:, :1].roll(2, 0), alpha=STRAY)


def part_heads(net: ConceptNet) -> tuple[PartEncoder, LinearClassifier]:
    assert isinstance(net.encoder, PartEncoder) and isinstance(net.classifier, LinearClassifier)
    return net.encoder, net.classifier


def corrected(activations: Tensor, attributes: Tensor | None, share: float) -> Tensor:
    """The activations with the true attributes in a share of the images, so that corrections later help.

    The class teaches an attribute only where no annotation does; else it would learn to smuggle the class.
    """
    if attributes is None:
        return activations
    given, found = activations[:, : attributes.shape[1]], activations[:, attributes.shape[1] :]
    taught = torch.where(torch.rand_like(given[:, :1]) < share, attributes, given.detach())
    return torch.cat([torch.where(attributes.isnan(), given, taught), found], 1)


def tune(
    net: ConceptNet, name: str, train: Feed, settings: Settings, session: Session, val: Feed | None = None
) -> None:
    """One stage on held patches, for all that the part heads can learn."""
    encoder, classifier = part_heads(net)
    pace = 1.0 if settings.learning_rate is None else settings.learning_rate / 4e-3
    groups = [
        {"params": [encoder.directions], "lr": 4e-3 * pace},
        {"params": [encoder.thresholds], "lr": THRESHOLD_RATE * pace},
        {"params": [classifier.weight, classifier.bias], "lr": 0.12 * pace},
    ]
    if encoder.attributes is not None:
        groups.append({"params": encoder.attributes.parameters(), "lr": 4e-3 * pace, "weight_decay": 0.3})
    batch_size = settings.batch_size or (BATCH_SIZE // 2 if net.concept_groups else BATCH_SIZE)
    steps = max(round(len(train) / batch_size), 1)
    epochs = settings.epochs or max(math.ceil(FEWEST_STEPS / steps), FEWEST_EPOCHS)
    stage = Stage(
        name, torch.optim.AdamW(groups, weight_decay=0), epochs, batch_size, settings.seed, keep_best=False
    )
    fit(PartObjective(net, **asdict(settings)), stage, train, val, session)


@torch.no_grad()
def held_outputs(net: ConceptNet, feed: Feed) -> tuple[Tensor, Tensor]:
    """The activations and logits on a feed of held patches."""
    encoder, classifier = part_heads(net.eval())
    assert feed.held.units is not None
    parts = [
        encoder.from_units(units.float(), maps=False).activations for units in feed.held.units.split(128)
    ]
    activations = torch.cat(parts)
    return activations, activations @ classifier().T + classifier.bias
