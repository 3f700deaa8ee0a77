"""Trying a fitted network in int8, to see whether it may predict so."""

import numpy as np
import torch
from torch import Tensor

from antehoc.config import OWN_BACKBONE
from antehoc.data.dataset import Dataset
from antehoc.data.sampling import balanced_rows
from antehoc.features.frozen import frozen_copy
from antehoc.features.int8 import can_quantise, measure_ranges
from antehoc.model.fast_path import FastPath
from antehoc.model.predictor import Predictor
from antehoc.training.job import Job

RANGE_IMAGES, RANGE_TILES = 16, 48  # the most of each
TRIED_IMAGES, TRIED_TILES = 100, 320
FEWEST_IMAGES = 16
NEAR_TIE = 1.5  # times the typical error of a lead; chosen on birds, solar cells and VOC

LEAST_AGREEMENT = 0.99
MOST_LOST = 0.007
MOST_ACTIVATION_ERROR = 0.06
MOST_NEAR_TIES = 0.15  # beyond this, a CPU without VNNI saves little


@torch.no_grad()
def try_fast_path(job: Job) -> FastPath | None:
    """None where it cannot be tried. The ranges stay through refits, so that the cache serves those."""
    net, task, exact = job.net, job.net.task, job.predictor
    tried = _sample(job, TRIED_IMAGES, TRIED_TILES, "val", "train")
    is_possible = can_quantise(net.backbone, exact.workers.device) and net.second_backbone is None
    if not is_possible or job.settings.backbone == OWN_BACKBONE or len(tried) < FEWEST_IMAGES:
        return None
    if net.int8_ranges is None:
        net.int8_ranges = _ranges(job)
    rough = Predictor(net, exact.extractor.in_int8(net.int8_ranges))
    (logits, activations), (rough_logits, rough_activations) = (_seen(each, tried) for each in (exact, rough))

    lead, rough_lead = task.clearance(logits), task.clearance(rough_logits)
    is_same = (task.found(logits) == task.found(rough_logits)).all(1)
    # An image that was learned may lead over a class without any evidence, whose logit nothing moves.
    lead_errors = (lead - rough_lead.where(is_same, -rough_lead)).abs()
    near_tie = NEAR_TIE * _typical(lead_errors.maximum((logits - rough_logits).abs().amax(1)))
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


def _sample(job: Job, images: int, tiles: int, *splits: str) -> Dataset:
    """Of all classes alike. Each split fills up what those before it leave."""
    most, rows = min(images, max(tiles // job.extractor.geometry.tiles, 1)), []
    for split in splits:
        own = np.flatnonzero(job.dataset.splits == split)
        rows.append(own[balanced_rows(job.dataset.labels[own], most, 0)])
    return job.dataset.take(np.concatenate(rows)[:most])


def _ranges(job: Job) -> Tensor:
    backbone = frozen_copy(job.net.backbone, job.extractor.workers.device, torch.float32)
    batches = job.extractor.images(_sample(job, RANGE_IMAGES, RANGE_TILES, "train").pictures)
    return measure_ranges(
        backbone, lambda: [job.net.focus(backbone, some) for images in batches for some in images.split(2)]
    )


def _seen(predictor: Predictor, images: Dataset) -> tuple[Tensor, Tensor]:
    found = predictor.gather(
        images.pictures, lambda outputs, _: {"logits": outputs.logits, "activations": outputs.activations}
    )
    return torch.from_numpy(found["logits"]), torch.from_numpy(found["activations"])


def _typical(errors: Tensor) -> float:
    return errors.square().mean().sqrt().nan_to_num().item()
