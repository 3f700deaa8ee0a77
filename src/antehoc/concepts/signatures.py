"""A concept's typical patch as text, by which another training can find it.

A signature is `space:vector`, since a patch's features mean something to one backbone only.
"""

import base64

import numpy as np
import torch
from torch import Tensor

from antehoc.config import OWN_BACKBONE
from antehoc.errors import AntehocError
from antehoc.features.backbone import Backbone
from antehoc.model.network import Network
from antehoc.system.tensors import short_checksum, to_bytes


def feature_space(backbone: Backbone, name: str, *, published: bool) -> str:
    """The name of published weights, with a hash for any others."""
    if published and name != OWN_BACKBONE:
        return name
    return f"{name}@{short_checksum(to_bytes(backbone.body.state_dict()))}"


def in_space(signature: str, space: str) -> str:
    """The signature, in `space` unless it names its own."""
    return f"{space}:{signature}" if signature and ":" not in signature else signature


def to_signature(patch: Tensor, space: str) -> str:
    """`patch` is as the backbone gives it, because each training standardises in its own way."""
    return in_space(base64.b64encode(patch.cpu().numpy().astype("<f2").tobytes()).decode(), space)


def typical_patch(signature: str, net: Network) -> Tensor:
    """The patch that the signature holds, as the backbone gave it."""
    vector = signature.rpartition(":")[2]
    try:
        patch = np.frombuffer(base64.b64decode(vector), "<f2").reshape(net.backbone.width)
    except ValueError:
        raise AntehocError("A concept's signature in the review is damaged. Save the review again.") from None
    return torch.tensor(patch).to(net.reference.weight)


def from_signature(signature: str, net: Network) -> Tensor:
    """The unit direction that the signature has for this network's encoder."""
    return net.encoder.to_units(typical_patch(signature, net))
