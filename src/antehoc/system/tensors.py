"""Tensors to and from safetensors bytes, with the checksum that the format lacks."""

from collections.abc import Mapping

import safetensors.torch
import xxhash
from torch import Tensor


def to_bytes(tensors: Mapping[str, Tensor]) -> bytes:
    """Copies are taken first, because safetensors rejects shared and channels-last tensors."""
    return safetensors.torch.save(
        {name: value.detach().contiguous().cpu().clone() for name, value in tensors.items()}
    )


def from_bytes(content: bytes) -> dict[str, Tensor]:
    return safetensors.torch.load(content)


def checksum(content: bytes) -> str:
    return xxhash.xxh3_128_hexdigest(content)


def short_checksum(content: bytes) -> str:
    """For ids that people see."""
    return checksum(content)[:12]
