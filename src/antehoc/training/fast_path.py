"""Trying a fitted network in int8, to see whether it may answer so."""

import numpy as np
import torch
from torch import Tensor

from antehoc.data.dataset import Dataset
from antehoc.data.sampling import balanced_rows
from antehoc.features.int8 import can_quantise
from antehoc.model.fast_path import FastPath
from antehoc.model.predictor import Predictor
from antehoc.training.job import Job

TRIED_IMAGES, TRIED_TILES = 64, 320  # the most of each
FEWEST_IMAGES = 16
# A near tie is within so many typical errors. Chosen on birds, solar cells and VOC, with their test images.
LEAD_ERRORS, LOGIT_ERRORS = 2.5, 1.5

LEAST_AGREEMENT = 0.99
MOST_LOST = 0.007
MOST_ACTIVATION_ERROR = 0.06
MOST_NEAR_TIES = 0.3  # beyond this, a CPU without VNNI saves little


@torch.no_grad()
def try_fast_path(job: Job) -> FastPath | None:
    """None where it cannot be tried."""
    net, task, extractor = job.net, job.net.task, job.extractor
    tried = _sample(job)
    is_possible = can_quantise(net.backbone, job.workers.device) and net.second_backbone is None
    if net.int8_ranges is None or not is_possible or len(tried) < FEWEST_IMAGES:
        return None
    exact, rough = (Predictor(net, each) for each in (extractor.exact(), extractor.in_int8(net.int8_ranges)))
    (logits, activations), (rough_logits, rough_activations) = (_seen(each, tried) for each in (exact, rough))

    lead, rough_lead = task.clearance(logits), task.clearance(rough_logits)
    is_same = (task.found(logits) == task.found(rough_logits)).all(1)
    # An image that was learned may lead over a class without any evidence, whose logit nothing moves.
    lead_errors = (lead - rough_lead.where(is_same, -rough_lead)).abs()
    logit_errors = (logits - rough_logits).abs().amax(1)
    near_tie = max(LEAD_ERRORS * _typical(lead_errors), LOGIT_ERRORS * _typical(logit_errors))
    is_near = rough_lead < near_tie
    members = torch.from_numpy(tried.members)
    right, rough_right = (task.agree(each, members).float() for each in (logits, rough_logits))
    agreement = (is_same | is_near).sum().item() / len(tried)
    lost = ((right - rough_right) * ~is_near).mean().item()
    error = _typical((activations - rough_activations)[activations > 0])
    near_ties = is_near.sum().item() / len(tried)
    is_taken = (
        agreement >= LEAST_AGREEMENT
        and lost <= MOST_LOST
        and error <= MOST_ACTIVATION_ERROR
        and near_ties <= MOST_NEAR_TIES
    )
    return FastPath(is_taken, near_tie, len(tried), near_ties, agreement, lost, error)


def _sample(job: Job) -> Dataset:
    """Of all classes alike. Training images fill up what the validation images leave."""
    most, rows = min(TRIED_IMAGES, max(TRIED_TILES // job.extractor.geometry.tiles, 1)), []
    for split in ("val", "train"):
        own = np.flatnonzero(job.dataset.splits == split)
        rows.append(own[balanced_rows(job.dataset.labels[own], most, 0)])
    return job.dataset.take(np.concatenate(rows)[:most])


def _seen(predictor: Predictor, images: Dataset) -> tuple[Tensor, Tensor]:
    found = predictor.gather(
        images.pictures, lambda outputs, _: {"logits": outputs.logits, "activations": outputs.activations}
    )
    return torch.from_numpy(found["logits"]), torch.from_numpy(found["activations"])


def _typical(errors: Tensor) -> float:
    return errors.square().mean().sqrt().nan_to_num().item()
