"""Each direction's best cosine in each image, with a gradient that reads only the patches that won."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from antehoc.features.units import cosines_with


def best_cosines(units: Tensor, directions: Tensor) -> Tensor:
    """(images, directions), of (images, patches, width) and (directions, width) unit vectors."""
    is_tuning = torch.is_grad_enabled() and directions.requires_grad and not units.requires_grad
    if is_tuning and units.device.type == "cpu":
        return _BestCosines.apply(units, directions)
    return cosines_with(units, directions).amax(1)


class _BestCosines(torch.autograd.Function):
    """Autograd would multiply out a gradient for every patch, though all but one are zero."""

    @staticmethod
    def forward(context: Any, units: Tensor, directions: Tensor) -> Tensor:
        images, patches, _ = units.shape
        cosines = cosines_with(units, directions)[:, :, None].permute(0, 3, 1, 2)
        # As a channels-last pooling, this is several times as fast as `max`.
        best, winners = functional.max_pool2d_with_indices(cosines, (patches, 1))
        context.save_for_backward(units, winners.flatten(1).T + patches * torch.arange(images))
        return best.flatten(1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor]:
        units, winners = context.saved_tensors
        weights = gradient.T.float().contiguous()
        return None, functional.embedding_bag(
            winners.contiguous(), units.flatten(0, 1).float(), mode="sum", per_sample_weights=weights
        )
