"""Linear layers in int8."""

import os
import subprocess
import sys

import pytest
import timm
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

from antehoc.config import Hardware
from antehoc.features.backbone import Backbone
from antehoc.features.extractor import FeatureExtractor
from antehoc.features.int8 import can_quantise
from antehoc.system.devices import has_onednn
from antehoc.system.workers import Workers

pytestmark = pytest.mark.skipif(not has_onednn(), reason="int8 needs an x86 CPU")

LARGEST_PRODUCTS = """
import torch
from antehoc.features.int8 import Grid, Int8Linear
with torch.no_grad():
    ones = torch.ones(64)
    layer = Int8Linear(torch.ones(16, 64), torch.zeros(16), Grid(0 * ones, ones), 0 * ones)
    print(layer(255 * ones.expand(1, 8, 64)).mean().item())
"""


def extractors(seed, precision="fp32"):
    """Exact and in int8, of a transformer with layer scales and some outsized channels; and images."""
    torch.manual_seed(seed)
    backbone = Backbone(timm.create_model("test_vit", img_size=64, num_classes=0, init_values=1), 64).eval()
    for block in backbone.body.blocks:
        block.norm2.weight.data[3] *= 30
        block.mlp.fc1.bias.data[5] = 80
        block.mlp.fc2.weight.data[:, 5] /= 10
        block.ls1.gamma.data.uniform_(-2, 2)
        block.ls2.gamma.data.uniform_(-2, 2)
    images = functional.interpolate(torch.randint(256, (4, 3, 4, 4), dtype=torch.uint8), 64)
    exact = FeatureExtractor(backbone, Workers(Hardware(accelerator="cpu", precision=precision)))
    return exact, exact.in_int8(exact.ranges()), images


@settings(max_examples=5, derandomize=True, deadline=None)
@given(st.integers(0, 1000))
def test_features_are_near_the_exact_ones_and_leave_those_alone(seed):
    exact, rough, images = extractors(seed)
    before, patches = exact.from_images(images).patches, rough.from_images(images).patches
    assert functional.cosine_similarity(before, patches, dim=3).mean() > 0.995
    assert not torch.equal(before, patches)
    torch.testing.assert_close(exact.backbone(images).patches, before, atol=1e-4, rtol=1e-4)
    assert torch.equal(rough.exact().from_images(images).patches, before)


@pytest.mark.skipif(not has_onednn() or not torch.ops.mkldnn._is_mkldnn_bf16_supported(), reason="no bf16")
def test_attention_may_compute_in_bf16():
    exact, rough, images = extractors(0, "bf16")
    shown = torch.rand(4, 4, 4) > 0.3
    for arguments in ((images,), (images, shown)):
        wanted, patches = exact.backbone(*arguments).patches, rough._runtime(*arguments).patches
        assert functional.cosine_similarity(wanted, patches.float(), dim=3).mean() > 0.995


@pytest.mark.parametrize(
    "options", [{"act_layer": "silu"}, {"norm_layer": "rmsnorm"}, {"class_token": False}]
)
def test_other_transformers_stay_in_floats(options):
    body = timm.create_model("test_vit", img_size=64, num_classes=0, global_pool="avg", **options)
    assert not can_quantise(Backbone(body, 64), torch.device("cpu"))


def test_the_cache_tells_precisions_and_ranges_apart():
    exact, rough, _ = extractors(0)
    others = [exact.in_int8(factor * rough._runtime.ranges) for factor in (1, 2)]
    assert rough.fingerprint == others[0].fingerprint
    assert len({each.fingerprint for each in (exact, *others)}) == 3


def test_no_sum_overflows_on_a_cpu_without_vnni():
    capped = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    printed = subprocess.check_output([sys.executable, "-c", LARGEST_PRODUCTS], env=capped)
    assert float(printed) == pytest.approx(255 * 64, rel=0.01)
