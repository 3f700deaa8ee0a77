"""Operating points: a class's bias is moved until a wanted share of its held-out images is found."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from antehoc.errors import AntehocError, unknown
from antehoc.model.network import Network

MISSES = 3  # that the held-out images must be expected to hold, for the threshold to rest on more than chance
FEWEST_IMAGES = 20  # of the class, and of the others
ROUNDS = 30  # classes take images from each other, so each is set several times
TOLERANCE = 0.02


@dataclass(frozen=True)
class OperatingPoint:
    """What was asked of one class, and what that gave on held-out images."""

    label: str
    wanted: float
    recall: float
    false_alarms: float  # the share of the other images that get this answer
    recall_before: float
    false_alarms_before: float
    images: int  # of the class
    shift: float  # what was added to its bias


def check_recall(recall: Mapping[str, float | None], classes: Sequence[str]) -> None:
    """None ends an operating point."""
    for name, share in recall.items():
        if name not in classes:
            raise unknown("class", name, classes)
        if share is not None and not (isinstance(share, int | float) and 0 < share < 1):
            raise AntehocError(
                f"A recall of {share!r} for {name!r} cannot be promised. "
                "Give a share between 0 and 1, such as 0.9."
            )


def check_counts(
    recall: Mapping[str, float], classes: Sequence[str], sizes: Sequence[int], images: int
) -> None:
    """Refuse where so many held-out `images`, with these class `sizes`, are too few to tell."""
    for name, share in recall.items():
        count = sizes[classes.index(name)]
        needed = max(math.ceil(round(MISSES / (1 - share), 6)), FEWEST_IMAGES)
        if count < needed or images - count < FEWEST_IMAGES:
            raise AntehocError(
                f"There are too few images to tell a recall of {100 * share:g}% for {name!r}. "
                f"That takes {needed} of it and {FEWEST_IMAGES} others to hold out, "
                f"and there are {count} and {images - count}. Add images, or ask for less."
            )


def set_operating_points(
    net: Network, classes: Sequence[str], recall: Mapping[str, float], logits: Tensor, labels: Tensor
) -> tuple[OperatingPoint, ...]:
    """Move the network's biases. `logits` are its own for held-out images."""
    task, members = net.task, net.task.targets(labels, len(classes)) > 0
    sizes = members.sum(0).tolist()
    check_counts(recall, classes, sizes, len(members))
    wanted = {classes.index(name): share for name, share in recall.items()}
    shifts = torch.zeros(len(classes))
    for _ in range(ROUNDS):
        for label, share in wanted.items():
            margins = task.margins((logits + shifts)[members[:, label]], label)
            # By this definition of a quantile, the share holds on average for new images too.
            shifts[label] -= float(np.quantile(margins.numpy(), 1 - share, method="weibull"))

    def rates(found: Tensor, label: int) -> tuple[float, float]:
        own, others = (
            found[rows, label].float().mean().item() for rows in (members[:, label], ~members[:, label])
        )
        return round(own, 4), round(others, 4)

    before, after = task.found(logits), task.found(logits + shifts)
    points = tuple(
        OperatingPoint(
            classes[label],
            share,
            *rates(after, label),
            *rates(before, label),
            sizes[label],
            shifts[label].item(),
        )
        for label, share in wanted.items()
    )
    if any(point.recall < point.wanted - TOLERANCE - 1 / point.images for point in points):
        raise AntehocError(
            f"The model cannot reach these recalls together: {', '.join(map(repr, recall))} are too often "
            "taken for each other. Ask for less, or for fewer classes."
        )
    shift_biases(net, classes, points, 1)
    return points


def shift_biases(net: Network, classes: Sequence[str], points: Sequence[OperatingPoint], sign: int) -> None:
    """Those of the concepts, and of the reference head if that is the one that answers."""
    for point in points:
        for head in (net.classifier,) if net.answers_by_concepts else (net.classifier, net.reference):
            head.bias.data[classes.index(point.label)] += sign * point.shift
