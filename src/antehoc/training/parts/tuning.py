"""Moving the chosen concepts off their anchors, as far as the labels ask and the anchoring allows."""

import math
from dataclasses import asdict

import torch
from torch import Tensor

from antehoc.config import Settings
from antehoc.nn.classifiers import LinearClassifier
from antehoc.nn.encoders import PartEncoder
from antehoc.nn.network import ConceptNet, ConceptOutput
from antehoc.training.batches import Batch, Feed
from antehoc.training.loop import Session, Stage, fit
from antehoc.training.objective import Objective

BATCH_SIZE = 128
FEWEST_STEPS = 240
FEWEST_EPOCHS = 3
LEAK_ENDS = 0.6  # of the training
PLENTY_OF_PATCHES = 48  # with at least this many, each step sees a random half
CORRECTED_SHARE = 0.25


class PartObjective(Objective):
    """The objective on held patches. The reference head stays as it is, and teaches."""

    def _on_features(self, batch: Batch) -> tuple[ConceptOutput, dict[str, Tensor]]:
        net, units = self.net, batch.units
        assert units is not None and batch.pooled is not None
        encoder, classifier = part_heads(net)
        if self.training and units.shape[1] >= PLENTY_OF_PATCHES:
            half = torch.rand(units.shape[:2], device=units.device).topk(units.shape[1] // 2).indices
            units = units[torch.arange(len(units), device=units.device)[:, None], half]
        units = units if torch.is_autocast_enabled(units.device.type) else units.float()
        leak = max(1 - self.progress / LEAK_ENDS, 0) if self.training else 0
        activations = encoder.from_units(units, maps=False, leak=leak).activations
        with torch.autocast(units.device.type, enabled=False):
            weights, bias = classifier(), classifier.bias
            seen = corrected(activations, batch.attributes, CORRECTED_SHARE) if self.training else activations
            logits = seen @ weights.T + bias
            reference = net.reference(net.standardise(batch.pooled)).detach()
        return ConceptOutput(logits, logits, reference, activations, weights[None], bias, None), {}


def part_heads(net: ConceptNet) -> tuple[PartEncoder, LinearClassifier]:
    assert isinstance(net.encoder, PartEncoder) and isinstance(net.classifier, LinearClassifier)
    return net.encoder, net.classifier


def corrected(activations: Tensor, attributes: Tensor | None, share: float) -> Tensor:
    """The activations with the true attributes in a share of the images, so that corrections later help."""
    if attributes is None:
        return activations
    given, found = activations[:, : attributes.shape[1]], activations[:, attributes.shape[1] :]
    swapped = (torch.rand_like(given[:, :1]) < share) & ~attributes.isnan()
    return torch.cat([torch.where(swapped, attributes, given), found], 1)


def tune(
    net: ConceptNet, name: str, train: Feed, settings: Settings, session: Session, val: Feed | None = None
) -> None:
    """One stage on held patches, for all that the part heads can learn."""
    encoder, classifier = part_heads(net)
    pace = 1.0 if settings.learning_rate is None else settings.learning_rate / 4e-3
    groups = [
        {"params": [encoder.directions], "lr": 4e-3 * pace},
        {"params": [encoder.thresholds], "lr": 5e-4 * pace},
        {"params": [classifier.weight, classifier.bias], "lr": 0.12 * pace},
    ]
    if encoder.attributes is not None:
        groups.append({"params": encoder.attributes.parameters(), "lr": 4e-3 * pace, "weight_decay": 0.05})
    batch_size = settings.batch_size or BATCH_SIZE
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
