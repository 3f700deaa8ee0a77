import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from antehoc.config import OWN_BACKBONE, Hardware, Settings
from antehoc.data.checking import check
from antehoc.data.readers.sources import read_dataset
from antehoc.features import sizing
from antehoc.features.backbone import Backbone
from antehoc.features.quick_probe import probe
from antehoc.system.workers import Workers

TILE = 32


@pytest.mark.parametrize(
    ("image", "shapes"),
    [
        ((300, 300), [(1, 1)]),
        ((4096, 256), [(1, 16)]),
        ((256, 4096), [(16, 1)]),
        ((128, 32), [(1, 1)]),
        ((4000, 3000), [(1, 1), (2, 3), (4, 5)]),
    ],
)
def test_long_images_keep_their_shape_and_large_ones_may_be_tiled(image, shapes):
    assert [(each.rows, each.columns) for each in sizing.tilings(image, 224, 1000)] == shapes


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.integers(1, 30_000), st.integers(1, 30_000), st.integers(0, 100))
def test_tiles_are_few_and_never_enlarge_an_image_much(width, height, most):
    first, *finer = sizing.tilings((width, height), 224, most)
    assert 1 <= first.tiles <= sizing.MOST_TILES and all(first.tiles < each.tiles <= most for each in finer)
    for geometry in (first, *finer):
        assert geometry.tiles == 1 or max(geometry.size) <= sizing.MOST_ENLARGED * max(width, height)


def image(rng, kind):
    pixels = rng.normal(128, 3, (4 * TILE, 4 * TILE, 1))
    if kind == "bright":
        pixels += 40
    if kind == "speck":  # a chequer of single pixels, which any shrinking turns grey
        x, y = rng.integers(4 * TILE - 8, size=2)
        pixels[y : y + 8, x : x + 8, 0] += 200 * (np.indices((8, 8)).sum(0) % 2) - 100
    return pixels.clip(0, 255).astype(np.uint8).repeat(3, 2)


@pytest.mark.parametrize(("kind", "tiles"), [("bright", 1), ("speck", 16), ("nothing", 1)])
def test_tiles_are_used_only_where_they_show_more(kind, tiles):
    rng, labels = np.random.default_rng(0), ["plain", kind] * 40
    train = check(read_dataset(([image(rng, label) for label in labels], labels)))
    torch.manual_seed(0)
    backbone = Backbone(nn.Sequential(nn.Conv2d(3, 16, 4, stride=4), nn.ReLU()), TILE)
    options, workers = Settings(backbone=OWN_BACKBONE), Workers(Hardware(precision="fp32"))
    assert sizing.sized_extractor(backbone, train, options, workers, may_tile=True).geometry.tiles == tiles


def test_a_probe_that_sees_only_the_common_class_does_not_find_the_task_easy():
    labels = np.array([0] * 195 + [1] * 5)
    features = torch.randn(200, 20, generator=torch.Generator().manual_seed(0))
    assert probe(features, labels).accuracy < 0.8
    assert probe(features + 3 * torch.from_numpy(labels)[:, None], labels).accuracy > 0.95
