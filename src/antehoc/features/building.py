"""From the settings to a backbone."""

from copy import deepcopy

import torch
from torch import nn

from antehoc.config import Settings
from antehoc.features.backbone import Backbone, SizeError
from antehoc.features.timm_models import create_body, native_size, patch_side
from antehoc.system.progress import log


def build_backbone(settings: Settings, size: int, own: nn.Module | None) -> Backbone:
    """A copy of the user's own module, or the named one. A size that nobody asked for may give way."""
    if own is not None:
        body = deepcopy(own)
        if settings.tune != "frozen" and not any(weight.requires_grad for weight in body.parameters()):
            body.requires_grad_(True)
        return Backbone(body, size)
    try:
        return named_backbone(settings, size)
    except SizeError:
        if settings.size is not None:
            raise
        return named_backbone(settings, native_size(settings.backbone))


def named_backbone(settings: Settings, size: int) -> Backbone:
    """At the nearest size that its patches divide."""
    torch.manual_seed(settings.seed)
    body = create_body(
        settings.backbone, size, pretrained=settings.tune != "scratch", trainable=settings.tune != "frozen"
    )
    patch = patch_side(body)
    if size % patch == 0:
        return Backbone(body, size)
    fitting = patch * max(round(size / patch), 1)
    if settings.size is not None:
        log.info("Using %d px, the nearest size that %d px patches divide.", fitting, patch)
    return named_backbone(settings, fitting)
