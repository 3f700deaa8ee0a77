"""Backbones by their timm name."""

import re
from typing import Any

import timm
from torch import nn

from antehoc.errors import AntehocError, unknown
from antehoc.features.backbone import SizeError

SMALL_IMAGE = 48  # up to this side, a ResNet's stem would leave too few pixels to learn from
SMALLEST_RESAMPLED = 168


def check_name(name: str) -> None:
    """Refuse all but timm's own models; `hf-hub:` and `local-dir:` would let a run point anywhere."""
    architecture, _, tag = name.partition(".")
    if not re.fullmatch(r"[\w.-]+", name) or not timm.is_model(architecture):
        raise unknown("timm backbone", name, timm.list_models())
    if tag and name not in timm.list_pretrained(f"{architecture}.*"):
        raise unknown("timm backbone", name, timm.list_pretrained(f"{architecture}.*"))


def create_body(name: str, size: int, *, pretrained: bool, trainable: bool) -> nn.Module:
    """The named model without its classifier, for images of `size` pixels."""
    check_name(name)
    try:
        body = _create(name, size, pretrained)
    except Exception as error:  # the models and the hub's clients raise many unrelated types
        cause = str(error).strip().partition("\n")[0]
        if size != native_size(name) and _can_create(name, native_size(name), pretrained):
            raise SizeError(
                f"{name} does not take {size} px images ({cause}). Try --size {native_size(name)}."
            ) from error
        if not pretrained:
            raise
        raise AntehocError(
            f"The weights of {name} cannot be loaded: {cause} "
            "Check the connection to huggingface.co, choose another --backbone, or use --tune scratch."
        ) from error
    if pretrained and "reg4_dinov2" in name and size < SMALLEST_RESAMPLED:
        _crop_positions(body, _create(name, 224, pretrained))
    if trainable and size <= SMALL_IMAGE and isinstance(body, timm.models.ResNet):
        _shrink_stem(body)
    return body


def native_size(name: str) -> int:
    """The size that the model was made for."""
    input_size: Any = timm.get_pretrained_cfg_value(name, "input_size")
    return input_size[-1]


def patch_side(body: nn.Module) -> int:
    """What the image's side must be a multiple of, lest the last rows and columns go unseen."""
    side = getattr(getattr(body, "patch_embed", None), "patch_size", 1)
    return side if isinstance(side, int) else side[0]


def _create(name: str, size: int, pretrained: bool) -> nn.Module:
    options: dict[str, Any] = {"pretrained": pretrained, "num_classes": 0}
    try:
        return timm.create_model(name, img_size=size, **options)
    except TypeError:  # convolutional networks take any size and reject the argument
        return timm.create_model(name, **options)


def _can_create(name: str, size: int, pretrained: bool) -> bool:
    try:
        _create(name, size, pretrained)
    except Exception:
        return False
    return True


def _crop_positions(vit: Any, larger: Any) -> None:
    """Take the middle of a larger position grid. Squeezing the whole grid costs DINOv2 up to 13 points."""
    side, whole = vit.patch_embed.grid_size[0], larger.patch_embed.grid_size[0]
    middle = slice((whole - side) // 2, (whole - side) // 2 + side)
    vit.pos_embed.data.copy_(larger.pos_embed.unflatten(1, (whole, whole))[:, middle, middle].flatten(1, 2))


def _shrink_stem(resnet: Any) -> None:
    """A 3x3 stem at full resolution, started from the middle of the 7x7 one."""
    resnet.maxpool = nn.Identity()
    if isinstance(wide := resnet.conv1, nn.Conv2d):
        resnet.conv1 = nn.Conv2d(wide.in_channels, wide.out_channels, 3, padding=1, bias=False)
        resnet.conv1.weight.data.copy_(wide.weight[..., 2:5, 2:5])
