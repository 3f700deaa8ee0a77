"""Moving the chosen concepts off their anchors, as far as the labels ask and the anchoring allows."""

import math
from dataclasses import replace
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from antehoc.methods.parts.encoder import PartEncoder
from antehoc.methods.parts.patches import part_heads
from antehoc.methods.parts.recipe import RECIPE, Regularisation
from antehoc.model.network import ConceptOutput, Network
from antehoc.training.batches import Batch, Feed
from antehoc.training.job import Job
from antehoc.training.loop import Stage, fit
from antehoc.training.losses import fidelity_loss
from antehoc.training.objective import ForwardPass, LossTerms, WeightedLoss

PLENTY_OF_PATCHES = 48  # with at least this many, a step may drop some


def has_teacher(net: Network) -> bool:
    """Whether the reference head may teach.

    It may read the gap that a ban leaves; and it averages tiles, so it misses what is small.
    """
    return net.focus.veil is None and net.backbone.geometry.tiles == 1


class PartTerms(LossTerms):
    """The reference head teaches, and the anchors pull."""

    keeps_batch_statistics = True  # the anchors were found with them; a batch's own would move every patch

    def own_losses(self, net: Network, forward: ForwardPass) -> dict[str, Tensor]:
        encoder, _ = part_heads(net)
        distances = 1 - (encoder.unit_directions() * encoder.anchors).sum(1)
        drift = distances.sum() / max(len(distances), 1)
        if not has_teacher(net):
            return {"anchoring": RECIPE.untaught_anchoring * drift}
        output = forward.output
        fidelity = fidelity_loss(net.task, output.concept_logits, output.reference_logits.detach())
        return {"fidelity": fidelity, "anchoring": drift}


class HeldPatchLoss(WeightedLoss):
    """The objective on held patches. The reference head stays as it is."""

    def train(self, mode: bool = True) -> Self:
        """No head has a mode, and walking the idle backbone would take as long as a small set's epoch."""
        self.training = mode
        return self

    def _on_features(self, batch: Batch) -> tuple[ForwardPass, Batch]:
        net, units = self.net, batch.units
        assert units is not None and batch.pooled is not None
        encoder, classifier = part_heads(net)
        if self.training:
            units = _disturbed(units, RECIPE.patch_dropout if net.task.normal is None else 0)
        units = units if torch.is_autocast_enabled(units.device.type) else units.float()
        leak = max(1 - self.progress / RECIPE.leak_ends, 0) if self.training else 0
        activations = encoder.from_units(units, maps=False, leak=leak).activations
        with torch.autocast(units.device.type, enabled=False):
            seen = _as_taught(encoder, activations, batch.attributes) if self.training else activations
            logits, weights = classifier(seen)
            reference = net.reference(net.standardise(batch.pooled)).detach()
        output = ConceptOutput(logits, logits, reference, activations, weights, classifier.bias, None)
        return ForwardPass(output, units, batch.pooled, self.training), batch


def _as_taught(encoder: PartEncoder, activations: Tensor, attributes: Tensor | None) -> Tensor:
    """Dropping parts at random makes each a detector in its own right."""
    given, parts = encoder.by_source(activations)
    if attributes is not None:
        given = corrected(given, attributes)
    return torch.cat([given, functional.dropout(parts, RECIPE.concept_dropout)], 1)


def _disturbed(units: Tensor, dropout: float) -> Tensor:
    """A random share of each image's patches, shifted by other images' patches as a changed context would."""
    images, patches, width = units.shape
    kept = round(patches * (1 - dropout)) if patches >= PLENTY_OF_PATCHES else patches
    rows = torch.rand(images, patches, device=units.device).topk(kept).indices
    rows += patches * torch.arange(images, device=units.device)[:, None]
    units = units.flatten(0, 1).index_select(0, rows.flatten()).view(images, kept, width)
    stray = units[:, :1].roll(1, 0) - units[:, :1].roll(2, 0)
    return units.add_(stray, alpha=RECIPE.stray_shift)


def corrected(given: Tensor, attributes: Tensor) -> Tensor:
    """Given concepts' activations, with the truth in a share of the images, so that corrections later help.

    The class teaches an attribute only where no annotation does; else it would learn to smuggle the class.
    """
    taught = torch.where(torch.rand_like(given[:, :1]) < RECIPE.corrected_share, attributes, given.detach())
    return torch.where(attributes.isnan(), given, taught)


@torch.no_grad()
def _keep_taught_ahead(net: Network) -> None:
    """In a class that has it, a taught concept weighs at least as much as any other.

    Those fit the training images already, so it would otherwise be left with no say.
    """
    encoder, classifier = part_heads(net)
    is_taught = torch.cat([encoder.taught.new_zeros(encoder.given), encoder.taught])
    weights = classifier.shared_weights()
    heaviest = (weights * ~is_taught).amax(1, keepdim=True)
    classifier.weight.copy_(
        torch.where(is_taught & classifier.allowed, weights.maximum(heaviest), classifier.weight)
    )


def tune(job: Job, name: str, regularisation: Regularisation, train: Batch, val: Batch | None = None) -> None:
    """One stage on held patches, for all that the part heads can learn."""
    settings = replace(job.settings, anchoring=regularisation.anchoring)
    encoder, classifier = part_heads(job.net)
    rate = RECIPE.direction_rate if settings.learning_rate is None else settings.learning_rate
    pace = rate / RECIPE.direction_rate
    encoder.directions.requires_grad_(not settings.random_concepts)
    groups = [
        {"params": [encoder.directions], "lr": rate},
        {"params": [encoder.thresholds], "lr": RECIPE.threshold_rate * pace},
        {"params": [classifier.weight, classifier.bias], "lr": RECIPE.weight_rate * pace},
    ]
    if encoder.attributes is not None:
        groups.append(
            {"params": encoder.attributes.parameters(), "lr": rate, "weight_decay": RECIPE.attribute_decay}
        )
    batch_size = settings.batch_size or RECIPE.batch_size // (2 if encoder.given else 1)
    steps = max(round(len(train.labels) / batch_size), 1)
    epochs = settings.epochs or max(math.ceil(regularisation.steps / steps), RECIPE.fewest_epochs)
    optimizer = torch.optim.AdamW(groups, weight_decay=0)
    if encoder.taught.any():
        optimizer.register_step_post_hook(lambda *_: _keep_taught_ahead(job.net))
    stage = Stage(name, optimizer, epochs, batch_size, settings.seed, keep_best=False)
    fit(HeldPatchLoss(job.net, PartTerms(), settings), stage, Feed(train), val and Feed(val), job)


@torch.no_grad()
def held_activations(net: Network, held: Batch, rows: Tensor | None = None) -> Tensor:
    """Of all images, or of some `rows`, whose patches are never copied all at once."""
    encoder, classifier = part_heads(net)
    assert held.units is not None
    rows = torch.arange(len(held.units)) if rows is None else rows
    # Filled in place: small parts would pin the freed memory between them.
    activations = classifier.bias.new_empty(len(rows), encoder.given + len(encoder.directions))
    for some, room in zip(rows.split(RECIPE.batch_size), activations.split(RECIPE.batch_size), strict=True):
        units = held.units.index_select(0, some.to(held.units.device)).float()
        room.copy_(encoder.from_units(units, maps=False).activations)
    return activations
