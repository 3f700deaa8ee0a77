"""The stages that methods share: heads on a frozen backbone, a backbone that learns, and calibration."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn

from antehoc.config import Settings
from antehoc.training.batches import image_feed, pooled_feed, targets
from antehoc.training.job import Job
from antehoc.training.loop import Stage, fit
from antehoc.training.objective import LossTerms, WeightedLoss
from antehoc.training.probe import fit_reference

FROZEN_FIDELITY = 4.0  # a frozen backbone cannot help the two heads to agree
FROZEN_STEPS = 800
FROZEN_EPOCHS = (12, 200)
EPOCHS = {"finetune": 10, "scratch": 30}
BATCH_SIZES = {"frozen": 128, "finetune": 64, "scratch": 128}
HEAD_RATE = 3e-3
FROZEN_PACES = {"net.reference": 0.03, "net.classifier.weight": 10, "net.classifier.bias": 10}  # of HEAD_RATE


def fit_end_to_end(job: Job, terms: LossTerms, pace: float = 1.0) -> Settings:
    """Train the backbone and the heads together. Returns the settings with the schedule filled in."""
    settings, device = job.settings, job.workers.device
    train = image_feed(job.dataset.split("train"), job.extractor.geometry.size, device)
    val = image_feed(job.dataset.split("val"), job.extractor.geometry.size, device)
    epochs = settings.epochs or EPOCHS[settings.tune]
    batch_size = settings.batch_size or BATCH_SIZES[settings.tune]
    settings = replace(settings, epochs=epochs, batch_size=batch_size)
    objective = WeightedLoss(job.net, terms, settings)
    optimizer = end_to_end_optimizer(objective, pace)
    stage = Stage(
        settings.tune, optimizer, epochs, batch_size, settings.seed, end_to_end=True, augment=settings.augment
    )
    fit(objective, stage, train, val, job)
    job.extractor.refresh()
    return settings


def end_to_end_optimizer(objective: WeightedLoss, pace: float = 1.0) -> torch.optim.Optimizer:
    """SGD for a convolutional network from scratch, AdamW for all else. `pace` scales AdamW's rates."""
    net, settings = objective.net, objective.settings
    bodies = nn.ModuleList(filter(None, (net.backbone, net.second_backbone)))
    body = [weight for weight in bodies.parameters() if weight.requires_grad]
    heads = [weight for weight in objective.parameters() if not any(weight is other for other in body)]
    batch_norm = any(isinstance(module, nn.BatchNorm2d) for module in bodies.modules())
    if settings.tune == "scratch" and batch_norm and not objective.terms.differentiates_twice:
        rate = settings.learning_rate or 0.1 * (settings.batch_size or 128) / 128
        return torch.optim.SGD(body + heads, rate, momentum=0.9, nesterov=True, weight_decay=5e-4, fused=True)
    rate = 5e-4 if settings.tune == "scratch" or batch_norm else 2e-5
    groups: list[dict[str, Any]] = [
        {"params": body, "lr": settings.learning_rate or pace * rate, "weight_decay": 0.05},
        {"params": heads, "lr": pace * HEAD_RATE, "weight_decay": 0},
    ]
    return torch.optim.AdamW(groups, fused=True)


def fit_heads(job: Job, terms: LossTerms, emphasis: Mapping[str, float]) -> Settings:
    """Train the heads on pooled features, with these factors on the loss weights."""
    net, settings = job.net, job.settings
    if settings.fidelity_weight is None:
        settings = replace(settings, fidelity_weight=FROZEN_FIDELITY)
    objective = WeightedLoss(net, terms, settings)
    for term, factor in emphasis.items():
        objective.weights[term] *= factor
    decoder = objective.decoder is not None
    train = pooled_feed(
        job.dataset.split("train"), job.extractor, decoder=decoder, rotation=settings.rotation
    )
    val = pooled_feed(job.dataset.split("val"), job.extractor)
    fit_reference(net, train.held, val.held)
    # The probe is the best that the reference head can be; only the fidelity loss has reason to move it.
    net.reference.requires_grad_(not net.answers_by_concepts and settings.fidelity_weight != 0)

    batch_size = settings.batch_size or BATCH_SIZES["frozen"]
    enough_epochs = math.ceil(FROZEN_STEPS * batch_size / len(train))
    epochs = settings.epochs or int(np.clip(enough_epochs, *FROZEN_EPOCHS))
    rate = settings.learning_rate or HEAD_RATE
    groups = []
    for name, weight in objective.named_parameters():
        if weight.requires_grad:
            pace = next((pace for head, pace in FROZEN_PACES.items() if name.startswith(head)), 1)
            groups.append({"params": [weight], "lr": rate * pace})
    optimizer = torch.optim.AdamW(groups, fused=True)
    fit(objective, Stage("heads", optimizer, epochs, batch_size, settings.seed), train, val, job)
    return replace(settings, epochs=epochs, batch_size=batch_size, learning_rate=rate)


def calibrate_heads(job: Job) -> None:
    """Scale both heads so that their probabilities are as sure as they are right on the validation images."""
    val = job.dataset.split("val")
    if not len(val):
        return
    heads = job.predictor.gather(
        val.pictures,
        lambda outputs, _: {"concepts": outputs.concept_logits, "reference": outputs.reference_logits},
    )
    truth = targets(val, torch.device("cpu"))
    job.net.calibrate(
        *(
            job.net.task.calibrate(torch.from_numpy(logits), truth.labels, None, truth.emphasis)
            for logits in heads.values()
        )
    )
