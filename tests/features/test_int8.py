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
from antehoc.features.int8 import measure_ranges
from antehoc.system.devices import has_onednn
from antehoc.system.workers import Workers

pytestmark = pytest.mark.skipif(not has_onednn(), reason="int8 needs an x86 CPU")

LARGEST_PRODUCTS = """
import torch
from antehoc.features.int8 import Grid, Int8Linear
with torch.no_grad():
    linear, ones = torch.nn.Linear(64, 16, bias=False), torch.ones(64)
    linear.weight.fill_(1)
    print(Int8Linear(linear, Grid(0 * ones, ones), 0 * ones)(255 * ones.expand(1, 8, 64)).mean().item())
"""


def extractors(seed):
    """Exact and in int8, of a transformer with one channel that is 30 times the others; and images."""
    torch.manual_seed(seed)
    backbone = Backbone(timm.create_model("test_vit", img_size=64, num_classes=0), 64).eval()
    for block in backbone.body.blocks:
        block.norm2.weight.data[3] *= 30
    images = torch.randint(256, (12, 3, 64, 64), dtype=torch.uint8)
    exact = FeatureExtractor(backbone, Workers(Hardware(accelerator="cpu", precision="fp32")))
    return exact, exact.in_int8(measure_ranges(backbone, lambda: backbone(images[:8]))), images[8:]


@settings(max_examples=5, derandomize=True, deadline=None)
@given(st.integers(0, 1000))
def test_features_are_near_the_exact_ones_and_leave_those_alone(seed):
    exact, rough, images = extractors(seed)
    before, patches = exact.from_images(images).patches, rough.from_images(images).patches
    assert functional.cosine_similarity(before, patches, dim=3).mean() > 0.999
    assert not torch.equal(before, patches)
    torch.testing.assert_close(exact.backbone(images).patches, before, atol=1e-4, rtol=1e-4)


def test_the_cache_tells_precisions_and_ranges_apart():
    exact, rough, _ = extractors(0)
    others = [exact.in_int8(factor * rough._runtime.ranges) for factor in (1, 2)]
    assert rough.fingerprint == others[0].fingerprint
    assert len({each.fingerprint for each in (exact, *others)}) == 3


def test_no_sum_overflows_on_a_cpu_without_vnni():
    capped = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    printed = subprocess.check_output([sys.executable, "-c", LARGEST_PRODUCTS], env=capped)
    assert float(printed) == pytest.approx(255 * 64, rel=0.01)
