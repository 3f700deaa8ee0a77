"""Patches as unit vectors, and their cosines. Every pass over cached features spends its time here."""

import torch
from torch import Tensor

from antehoc.system.devices import has_onednn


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


def cosines_with(units: Tensor, directions: Tensor) -> Tensor:
    """(..., directions), of (..., width) units. On AMD's Zen 5, oneDNN takes half the time of MKL."""
    is_traced = torch.compiler.is_compiling() or (
        torch.is_grad_enabled() and (units.requires_grad or directions.requires_grad)
    )
    is_plain = units.is_cpu and units.dtype == directions.dtype == torch.float32
    if is_traced or not is_plain or not has_onednn() or not units.numel() or not directions.numel():
        return units @ directions.T
    return torch.ops.mkldnn._linear_pointwise(units, directions.contiguous(), None, "none", [], "")
