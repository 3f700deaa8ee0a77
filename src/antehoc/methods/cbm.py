"""Concept bottleneck models: the answer comes from the given attributes."""

import numpy as np
import torch
from torch import Tensor

from antehoc.concepts.bank import Concepts
from antehoc.config import Settings
from antehoc.errors import AntehocError
from antehoc.features.linear import fit_linear
from antehoc.methods.interface import Fitted, Method, Revision
from antehoc.model.classifiers import LinearClassifier
from antehoc.model.network import ConceptOutput
from antehoc.training.batches import targets
from antehoc.training.job import Job


class Bottleneck(Method):
    name = "cbm"
    description = "A concept bottleneck (Koh et al., 2020): the answer comes from the given attributes."

    def check(self, settings: Settings, *, annotated: bool) -> None:
        if not annotated:
            raise AntehocError("A concept bottleneck model needs annotated concepts. Give --attributes.")
        if settings.concepts:
            raise AntehocError(
                "A concept bottleneck model has only the given attributes. Leave --concepts out."
            )
        super().check(settings, annotated=annotated)

    def trained_logits(self, output: ConceptOutput, settings: Settings) -> Tensor:
        if settings.cbm_training == "joint":
            return output.logits
        return output.activations.detach() @ output.weights[0].T + output.bias

    def finish(self, job: Job) -> None:
        if job.settings.cbm_training != "joint" or any(each.removes for each in job.corrections):
            _fit_classifier(job)
        super().finish(job)

    def refit(self, job: Job, concepts: Concepts, revision: Revision, made: int) -> Fitted:
        _fit_classifier(job)
        super().finish(job)
        return Fitted(job.settings, concepts)


def _fit_classifier(job: Job) -> None:
    """By itself: on the predicted concepts, or if independent on the true ones."""
    train, classifier, device = job.dataset.split("train"), job.net.classifier, job.workers.device
    assert isinstance(classifier, LinearClassifier) and train.attributes is not None
    concepts = job.predictor.activations(train.pictures)
    if job.settings.cbm_training == "independent":
        concepts = np.where(np.isnan(train.attributes.values), concepts, train.attributes.values)
    barred = Concepts.from_sources(train.attributes).barred(job.corrections, train.classes)
    inputs, labels, allowed = (
        torch.from_numpy(each).to(device) for each in (concepts, train.labels, ~barred)
    )
    emphasis, penalty = targets(train, device).emphasis, 1 / len(train)
    weights = fit_linear(
        job.net.task, inputs, labels, len(train.classes), penalty, allowed=allowed, emphasis=emphasis
    )
    classifier.set_weights(weights[:, :-1], allowed)
    classifier.bias.data.copy_(weights[:, -1])
