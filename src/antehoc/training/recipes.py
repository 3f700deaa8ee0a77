"""The stages that each method and each way of tuning goes through."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch
from torch import nn

from antehoc.concepts.corrections import Correction
from antehoc.config import Settings
from antehoc.data.dataset import Dataset
from antehoc.methods.parts.bans import ban
from antehoc.methods.parts.fitting import fit_parts
from antehoc.methods.parts.patches import Patches
from antehoc.model.classifiers import LinearClassifier
from antehoc.model.encoders import PartEncoder
from antehoc.model.network import ConceptNet
from antehoc.model.predictor import Engine
from antehoc.training.batches import image_feed, pooled_feed
from antehoc.training.loop import Session, Stage, fit
from antehoc.training.objective import Objective
from antehoc.training.probe import calibrate, fit_linear, fit_reference, sharpen_reference

FROZEN_FIDELITY = 4.0  # a frozen backbone cannot help the two heads to agree
# Factors on the loss weights there. sarkar's annotations must hold their own against that fidelity, and
# senn's penalty is taken on standardised features in place of pixels.
FROZEN_EMPHASIS = {"sarkar": {"attributes": 4.0}, "senn": {"stability": 100.0}}
FROZEN_STEPS = 800
FROZEN_EPOCHS = (12, 200)
EPOCHS = {"finetune": 10, "scratch": 30}
BATCH_SIZES = {"frozen": 128, "finetune": 64, "scratch": 128}
HEAD_RATE = 3e-3


def train_network(
    net: ConceptNet, dataset: Dataset, settings: Settings, session: Session, corrections: Sequence[Correction]
) -> Settings:
    """Train in place, and return the settings with what was chosen on the way."""
    workers = session.workers
    if net.method == "parts":
        if (
            settings.tune == "scratch"
        ):  # random patches hold no parts: the backbone first learns as a black box
            box = ConceptNet(net.backbone, len(dataset.classes), 1)
            _fit_end_to_end(box, replace(dataset, attributes=None), as_black_box(settings), session)
        patches, train = Patches(Engine(net, workers)), dataset.split("train")
        patches.fit_scale(train.pictures)
        if signatures := [each.signature for each in corrections if each.ban and each.signature]:
            ban(patches, train, signatures)
        settings = replace(
            settings,
            anchoring=fit_parts(
                patches, dataset, settings.for_frozen_stage(), session, corrections
            ).anchoring,
        )
        if settings.tune != "finetune":
            return settings
    if settings.tune == "frozen":
        settings = _fit_heads(Engine(net, workers), dataset, settings, session)
    else:
        settings = _fit_end_to_end(net, dataset, settings, session)
    if isinstance(net.encoder, PartEncoder):  # the old anchors are patches of a backbone that is no more
        net.encoder.anchors = net.encoder.unit_directions().detach()
    engine = Engine(net, workers)
    if net.method == "cbm" and (
        settings.cbm_training != "joint" or any(c.ban or c.forbid for c in corrections)
    ):
        refit_bottleneck(engine, dataset, settings, corrections)
    calibrate_heads(engine, dataset.split("val"))
    return settings


def as_black_box(settings: Settings) -> Settings:
    """The same training with nothing but the classification loss."""
    return replace(
        settings, method="sarkar", concepts=1, rotation=False, reconstruction_weight=0, fidelity_weight=0
    )


def refit_bottleneck(
    engine: Engine, dataset: Dataset, settings: Settings, corrections: Sequence[Correction]
) -> None:
    """Fit a `cbm` classifier by itself: on the predicted concepts, or if independent on the true ones."""
    train, classifier = dataset.split("train"), engine.net.classifier
    assert isinstance(classifier, LinearClassifier) and train.attributes is not None
    (concepts,) = engine.collect(train.pictures, "activations")
    if settings.cbm_training == "independent":
        concepts = np.where(np.isnan(train.attributes.values), concepts, train.attributes.values)
    allowed = torch.ones_like(classifier.allowed)
    for each in corrections:
        if each.id in train.attributes.ids:
            allowed[each.barred(train.classes), train.attributes.ids.index(each.id)] = False
    inputs, labels = (torch.from_numpy(values).to(allowed.device) for values in (concepts, train.labels))
    weights = fit_linear(inputs, labels, len(train.classes), 1 / len(train), allowed=allowed)
    classifier.set_weights(weights[:, :-1], allowed)
    classifier.bias.data.copy_(weights[:, -1])


def calibrate_heads(engine: Engine, val: Dataset) -> None:
    """Scale both heads so that their probabilities are as sure as they are right."""
    if len(val):
        both = engine.collect(val.pictures, "concept_logits", "reference_logits")
        concepts, reference = (
            calibrate(torch.from_numpy(logits), torch.from_numpy(val.labels))[0] for logits in both
        )
        engine.net.classifier.sharpen(concepts)
        sharpen_reference(engine.net, reference)


def end_to_end_optimizer(objective: Objective, settings: Settings) -> torch.optim.Optimizer:
    """SGD for a convolutional network from scratch, AdamW for all else."""
    net = objective.net
    bodies = nn.ModuleList(filter(None, (net.backbone, net.second_backbone)))
    body = [weight for weight in bodies.parameters() if weight.requires_grad]
    heads = [weight for weight in objective.parameters() if not any(weight is other for other in body)]
    batch_norm = any(isinstance(module, nn.BatchNorm2d) for module in bodies.modules())
    if settings.tune == "scratch" and batch_norm and net.method != "senn":
        rate = settings.learning_rate or 0.1 * (settings.batch_size or 128) / 128
        return torch.optim.SGD(body + heads, rate, momentum=0.9, nesterov=True, weight_decay=5e-4, fused=True)
    rate = 5e-4 if settings.tune == "scratch" or batch_norm else 2e-5
    gentle = 0.2 if net.method == "parts" else 1  # its heads are fitted already
    groups: list[dict[str, Any]] = [
        {"params": body, "lr": settings.learning_rate or gentle * rate, "weight_decay": 0.05},
        {"params": heads, "lr": gentle * HEAD_RATE, "weight_decay": 0},
    ]
    return torch.optim.AdamW(groups, fused=True)


def _fit_end_to_end(net: ConceptNet, dataset: Dataset, settings: Settings, session: Session) -> Settings:
    device, size = session.workers.device, net.backbone.size
    train, val = (image_feed(dataset.split(name), size, device) for name in ("train", "val"))
    epochs, batch_size = (
        settings.epochs or EPOCHS[settings.tune],
        settings.batch_size or BATCH_SIZES[settings.tune],
    )
    settings = replace(settings, epochs=epochs, batch_size=batch_size)
    objective = Objective(net.to(device), **asdict(settings))
    optimizer = end_to_end_optimizer(objective, settings)
    stage = Stage(
        settings.tune, optimizer, epochs, batch_size, settings.seed, end_to_end=True, augment=settings.augment
    )
    fit(objective, stage, train, val, session)
    return settings


def _fit_heads(engine: Engine, dataset: Dataset, settings: Settings, session: Session) -> Settings:
    net = engine.net
    if settings.fidelity_weight is None:
        settings = replace(settings, fidelity_weight=FROZEN_FIDELITY)
    objective = Objective(net, **asdict(settings))
    for term, factor in FROZEN_EMPHASIS.get(net.method, {}).items():
        objective.weights[term] *= factor
    decoder = objective.decoder is not None
    train = pooled_feed(dataset.split("train"), engine, decoder=decoder, rotation=settings.rotation)
    val = pooled_feed(dataset.split("val"), engine)
    fit_reference(net, train.held, val.held)
    batch_size = settings.batch_size or BATCH_SIZES["frozen"]
    epochs = settings.epochs or int(
        np.clip(math.ceil(FROZEN_STEPS * batch_size / len(train)), *FROZEN_EPOCHS)
    )
    rate = settings.learning_rate or HEAD_RATE
    # The probe is the best that the reference head can be; only the fidelity loss has reason to move it.
    net.reference.requires_grad_(not net.answers_by_concepts and settings.fidelity_weight != 0)
    paces = {"net.reference": 0.03, "net.classifier.weight": 10, "net.classifier.bias": 10}
    groups = [
        {
            "params": [weight],
            "lr": rate * next((pace for part, pace in paces.items() if name.startswith(part)), 1),
        }
        for name, weight in objective.named_parameters()
        if weight.requires_grad
    ]
    optimizer = torch.optim.AdamW(groups, fused=True)
    fit(objective, Stage("heads", optimizer, epochs, batch_size, settings.seed), train, val, session)
    return replace(settings, epochs=epochs, batch_size=batch_size, learning_rate=rate)
