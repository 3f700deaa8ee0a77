import pickle
from copy import deepcopy

import pytest
import torch
from torch import nn

from antehoc.config import Hardware
from antehoc.features.backbone import Backbone
from antehoc.features.frozen import frozen_copy
from antehoc.features.runtime import Runtime
from antehoc.features.timm_models import create_body
from antehoc.system.workers import Workers

CPU = torch.device("cpu")


class Mixer(nn.Module):
    """Has a layer without a bias, and one whose weight is read by its parent."""

    def __init__(self):
        super().__init__()
        self.embed = nn.Linear(3, 8, bias=False)
        self.attention = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)

    def forward(self, images):
        return self.attention(self.embed(images[..., ::16, ::16].flatten(2).mT))


def backbone(name):
    torch.manual_seed(0)
    body = Mixer() if name == "own" else create_body(name, 64, pretrained=False, trainable=False)
    return Backbone(body, 64).eval()


@pytest.mark.parametrize("name", ["test_vit", "test_convnext", "test_efficientnet", "own"])
@pytest.mark.parametrize("dtype, tolerance", [(torch.float32, 1e-4), (torch.bfloat16, 0.05)])
@torch.no_grad()
def test_the_copy_computes_what_the_backbone_does_and_leaves_it_alone(name, dtype, tolerance):
    source = backbone(name)
    images = torch.randint(256, (3, 3, 64, 64), dtype=torch.uint8)
    wanted, structure = source(images).patches, repr(source)
    copy = frozen_copy(source, CPU, dtype)
    for count in (3, 1):
        with torch.autocast("cpu", enabled=dtype == torch.bfloat16):
            found = copy(images[:count]).patches
        assert (found - wanted[:count]).norm() <= tolerance * wanted[:count].norm()
    assert repr(source) == structure and torch.equal(source(images).patches, wanted)


def test_a_used_runtime_can_be_copied_and_pickled():
    runtime = Runtime(backbone("test_vit"), Workers(Hardware(accelerator="cpu")))
    images = torch.randn(2, 3, 64, 64)
    wanted = runtime(images).pooled
    for again in (deepcopy(runtime), pickle.loads(pickle.dumps(runtime))):
        assert torch.equal(again(images).pooled, wanted)
