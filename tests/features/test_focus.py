"""What a focus keeps out has no say in any output."""

import pytest
import torch
from timm.models import VisionTransformer
from torch import nn

from antehoc import ConceptNet
from antehoc.features.entries import pack, unpack
from antehoc.features.geometry import Outline, peak_positions
from antehoc.features.subject import SubjectFinder
from antehoc.features.veil import Veil

BODIES = {
    "transformer": lambda: VisionTransformer(
        32, 4, num_classes=0, embed_dim=12, depth=2, num_heads=2, reg_tokens=1
    ),
    "cnn": lambda: nn.Sequential(nn.Conv2d(3, 12, 4, stride=4), nn.Conv2d(12, 12, 5, padding=2)),
}


def network(body, method, seed):
    torch.manual_seed(seed)
    return ConceptNet(BODIES[body](), 3, 6, method=method, size=32, frozen=True).eval()


def noise(side):
    return torch.randint(256, (3, 3, side, side), dtype=torch.uint8)


def same(first, second):
    return all(torch.equal(one, other) for one, other in zip(first, second, strict=True))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("method", ["parts", "sarkar"])
@pytest.mark.parametrize("body", BODIES)
@torch.no_grad()
def test_with_the_outline_held_no_pixel_outside_it_changes_any_output(body, method, seed):
    net = network(body, method, seed)
    net.focus.finder = SubjectFinder(torch.cat([3 * torch.randn(12), torch.tensor([-2.0])]))
    images = noise(net.geometry.size[0])
    outline = net.focus(net.backbone, images).outline
    inside = outline.inside(images.shape[2:])
    assert 0 < inside.float().mean() < 1
    expected = net(images)
    net.focus.finder.forward = lambda *_: outline
    assert same(net(torch.where(inside, images, noise(48))), expected)
    assert not same(net(torch.where(inside, noise(48), images)), expected)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("body", BODIES)
@torch.no_grad()
def test_with_the_hidden_patches_held_no_pixel_of_a_banned_thing_changes_any_output(body, seed):
    net, images = network(body, "parts", seed), noise(32)
    hidden = torch.rand(3, 8, 8) < torch.tensor([0.5, 0.0, 0.1])[:, None, None]
    net.focus.veil = Veil(torch.zeros(12), torch.ones(12))
    net.focus.veil.forward = lambda _: hidden
    pixels = hidden.repeat_interleave(4, 1).repeat_interleave(4, 2)[:, None]
    expected = net(images)
    assert same(net(torch.where(pixels, noise(32), images)), expected)
    assert not (expected.maps * hidden[:, None]).any()
    net.focus.veil.looks_again = False
    assert not same(net(torch.where(pixels, noise(32), images)), net(images))


@pytest.mark.parametrize("seed", range(5))
def test_a_map_of_a_subject_is_put_back_where_its_patches_came_from(seed):
    torch.manual_seed(seed)
    outline = Outline(torch.ones(1, 4, 4), torch.rand(1, 3) * 0.3 + 0.35, torch.tensor([True]))
    patch = int(torch.randint(256, ()))
    maps = 0.7 * (torch.arange(256) == patch).view(1, 1, 16, 16)
    placed = outline.put_back(maps)
    assert placed.max() == pytest.approx(0.7)
    assert peak_positions(placed.numpy())[0, 0, ::-1] == pytest.approx(
        outline.places(16, 16)[0, patch], abs=1 / 60
    )


@torch.no_grad()
def test_a_subject_comes_back_from_the_cache_as_it_went_in():
    net = network("transformer", "parts", 0)
    net.focus.finder = SubjectFinder(torch.randn(13))
    features = net.focus(net.backbone, noise(48))
    again = unpack(list(pack(features)), torch.device("cpu"))
    torch.testing.assert_close(again, features, atol=2e-3, rtol=2e-3, check_dtype=False)
