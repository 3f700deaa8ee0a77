"""Patches as unit vectors. Every pass over cached features does this, so it takes only one copy."""

import torch
from torch import Tensor


def standardised(patches: Tensor, mean: Tensor, deviation: Tensor) -> Tensor:
    """A new tensor in fp32."""
    return (
        patches.to(torch.float32, copy=True, memory_format=torch.contiguous_format).sub_(mean).div_(deviation)
    )


def as_units(vectors: Tensor, shown: Tensor | None = None) -> Tensor:
    """Of length 1, or 0 where not `shown`. The `vectors` may be overwritten."""
    factors = 1 / vectors.norm(dim=-1, keepdim=True).clamp(min=1e-12)
    if shown is not None:
        factors = factors * shown[..., None]
    return vectors * factors if vectors.requires_grad else vectors.mul_(factors)
