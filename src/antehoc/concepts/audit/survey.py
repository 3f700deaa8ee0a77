"""Where each concept lies: off the subject, on a mark, or at the edge."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from antehoc.concepts.audit.marks import fit_mark_detector
from antehoc.concepts.audit.trials import Bench
from antehoc.concepts.statistics import EDGE
from antehoc.features.geometry import patch_places
from antehoc.features.linear import detections
from antehoc.features.subject import SubjectFinder
from antehoc.features.subject_fitting import can_outline, fit_finder
from antehoc.system.arrays import Floats

FINDER_IMAGES = (40, 100)  # the fewest and the most
FINDER_SHARE = 0.03  # of the data set

# Chosen on birds, Waterbirds, flowers, cells and creatures, which have a subject, and on solar cells.
MOST_ON_RIM = 0.7  # times its share of the whole image
LEAST_FOUND = 0.8
GENEROSITY = 1.0  # in log-odds, for the trials, in which a part of the subject must not pass for surroundings


class Survey(NamedTuple):
    """What a model makes of a bench's images. The shares are (images, concepts), of the top of each map."""

    answers: NDArray[np.bool_]  # (images, classes)
    activations: Floats  # (images, concepts)
    off_subject: Floats  # 0 without a finder
    on_mark: Floats
    at_edge: Floats
    finder: SubjectFinder | None  # for a model that sees whole images, if they have a subject
    marks: Tensor | None


def survey(bench: Bench, data_size: int) -> Survey:
    extractor = bench.predictor.extractor
    finder, marks = None, None if bench.is_coarse else fit_mark_detector(extractor, bench.images.pictures)
    has_one_subject = bench.images.tags is None and can_outline(extractor.backbone)
    if extractor.focus.finder is None and has_one_subject:
        images = int(np.clip(FINDER_SHARE * data_size, *FINDER_IMAGES))
        finder = fit_finder(extractor, bench.images, "auto", images)
    columns: dict[str, list[NDArray[Any]]] = defaultdict(list)
    for features, outputs in bench.predictor.with_features(bench.images.pictures, maps=True):
        nowhere = torch.zeros_like(features.visible)
        subject = ~nowhere if finder is None else detections(finder.weights, features.patches) > 0.5
        marked = nowhere if marks is None else detections(marks, features.patches) > 0.5
        near = functional.max_pool2d(subject.float(), 3, 1, 1) > 0 if bench.is_coarse else subject
        regions = features.over_image(torch.stack([~near, marked], 1).float()).cpu()
        shares = _shares(torch.from_numpy(outputs.maps), torch.cat([regions, _edge(regions[:, :1])], 1))
        columns["answers"].append(outputs.found)
        columns["activations"].append(outputs.activations)
        columns["shapes"].append(_shapes(subject))
        for name, share in zip(("off_subject", "on_mark", "at_edge"), shares.unbind(2), strict=True):
            columns[name].append(share.half().numpy())
    found = {name: np.concatenate(parts) for name, parts in columns.items()}
    has_any, area, on_rim = found.pop("shapes").mean(0)
    if has_any < LEAST_FOUND or on_rim > MOST_ON_RIM * area:  # in a texture everything lies everywhere
        finder, found["off_subject"] = None, np.zeros_like(found["off_subject"])
    if finder is not None:
        finder.weights[-1] += GENEROSITY
    return Survey(**found, finder=finder, marks=marks)


def _shares(maps: Tensor, regions: Tensor) -> Tensor:
    """How much of the upper half of each map lies in each region, (images, concepts, regions)."""
    tops = (maps.flatten(2) - maps.amax((2, 3))[..., None] / 2).relu()
    return tops @ regions.flatten(2).mT / tops.sum(2, keepdim=True).clamp(min=1e-9)


def _edge(like: Tensor) -> Tensor:
    off_centre = (patch_places(*like.shape[2:]) - 0.5).abs().amax(1).view(like.shape[2:])
    return (off_centre > 0.5 - EDGE).float().expand_as(like)


def _shapes(inside: Tensor) -> Floats:
    """For each image, whether it has a subject, and its share of all patches and of the outermost ones."""
    area = inside.float().mean((1, 2))
    rim = torch.cat([inside[:, 0], inside[:, -1], inside[:, :, 0], inside[:, :, -1]], 1)
    return torch.stack([area > 0, area, rim.float().mean(1)], 1).cpu().numpy()
