"""How well some features tell the classes apart, from few images and without any training loop."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from antehoc.tasks import Task

RIDGE = 0.3


class Score(NamedTuple):
    """Every class counts alike."""

    accuracy: float
    error: float  # squared, as a share of what guessing would leave


def probe(features: Tensor, labels: NDArray[np.int64]) -> Score:
    """Class-weighted ridge regression, with each image left out in turn."""
    task, truth = Task(), torch.from_numpy(np.unique(labels, return_inverse=True)[1])
    weights, features = task.image_weights(truth).double(), features.cpu().double()
    features = (features - weights @ features / len(truth)) / (features.std(0) + 1e-6)
    wanted = task.targets(truth, int(truth.max()) + 1).double()
    wanted -= wanted.mean(1, keepdim=True)
    inverse = (features @ features.T / features.shape[1] + RIDGE * torch.diag(1 / weights)).inverse()
    misses = inverse @ wanted / inverse.diagonal()[:, None]  # the closed form of leaving one out
    right = task.decide(wanted - misses) == truth
    error = weights @ misses.square().sum(1) / (weights @ wanted.square().sum(1))
    return Score((weights * right).mean().item(), error.item())
