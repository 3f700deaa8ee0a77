"""A concept's typical patch as text, by which another training of the same backbone can find it."""

import base64

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from antehoc.errors import AntehocError
from antehoc.model.encoders import PartEncoder


def to_signature(patch: Tensor) -> str:
    """`patch` is as the backbone gives it, because each training standardises in its own way."""
    return base64.b64encode(patch.cpu().numpy().astype("<f2").tobytes()).decode()


def from_signature(signature: str, encoder: PartEncoder) -> Tensor:
    """The unit direction that the signature has for this encoder."""
    vector = signature.rpartition(":")[2]
    try:
        patch = np.frombuffer(base64.b64decode(vector), "<f2").reshape(encoder.standardise.mean.shape)
    except ValueError:
        raise AntehocError("A concept's signature in the review is damaged. Save the review again.") from None
    return functional.normalize(encoder.standardise(torch.tensor(patch).to(encoder.anchors)), dim=0)


def in_space(signature: str, space: str) -> str:
    """A signature is `space:vector`, since a patch's features mean something to one backbone only."""
    return f"{space}:{signature}" if signature and ":" not in signature else signature
