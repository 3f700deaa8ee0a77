"""The logits that a tuned network would give its own training images, had it not learned them."""

import numpy as np
import torch
from torch import Tensor

from antehoc.methods.parts.patches import part_heads
from antehoc.methods.parts.recipe import Regularisation
from antehoc.methods.parts.tuning import held_activations, tune
from antehoc.model.network import Network
from antehoc.model.predictor import Predictor
from antehoc.training.batches import Batch
from antehoc.training.job import Job

FOLDS = 4


def held_out_logits(job: Job, held: Batch, learned: int, regularisation: Regularisation) -> Tensor:
    """The network has learned the first `learned` images. It stays as it is.

    A copy is tuned without each fold, and its logits are put on the network's scale by the other images.
    """
    task, own = job.net.task, _logits(job.net, held)
    labels = task.first_labels(held.labels[:learned]).cpu().numpy()
    order = np.random.default_rng(job.settings.seed).permutation(learned)
    folds = torch.empty(learned, dtype=torch.long)
    folds[order[np.argsort(labels[order], kind="stable")]] = torch.arange(learned) % FOLDS
    logits = own.clone()
    for fold in range(FOLDS if learned >= 2 * FOLDS else 0):
        inside, outside = (folds != fold).nonzero()[:, 0], (folds == fold).nonzero()[:, 0]
        twin = job.net.copy()
        encoder, _ = part_heads(twin)
        encoder.set_parts(encoder.anchors, encoder.thresholds.detach(), encoder.spans)
        twin_job = Job(Predictor(twin, job.extractor), job.dataset, job.settings)
        tune(twin_job, "cross-fitting", regularisation, held.take(inside))
        theirs = _logits(twin, held)
        ours_mean, theirs_mean = own[inside].mean(0), theirs[inside].mean(0)
        stretch = (own[inside] - ours_mean).norm() / (theirs[inside] - theirs_mean).norm().clamp(min=1e-9)
        logits[outside] = ours_mean + stretch * (theirs[outside] - theirs_mean)
    return logits


@torch.no_grad()
def _logits(net: Network, held: Batch) -> Tensor:
    return net.task.centred(part_heads(net)[1](held_activations(net, held))[0])
