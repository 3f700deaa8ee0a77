import pytest
import timm
import torch

from antehoc.config import DEFAULT_BACKBONE, Settings
from antehoc.features import timm_models
from antehoc.features.backbone import Backbone, SizeError
from antehoc.features.building import build_backbone


@pytest.mark.parametrize(("name", "size", "side"), [(DEFAULT_BACKBONE, 28, 2), ("pit_ti_224", 224, 7)])
def test_only_the_tokens_that_have_a_place_are_patches(name, size, side):
    body = timm_models.create_body(name, size, pretrained=False, trainable=True).eval()
    images = torch.randn(1, 3, size, size)
    patches = Backbone(body, size)(images).patches
    (expected,) = body.forward_intermediates(images, indices=1, norm=True, intermediates_only=True)
    assert patches.shape[1:3] == (side, side)
    torch.testing.assert_close(patches, expected.permute(0, 2, 3, 1))


def test_a_run_keeps_the_grid_that_it_was_trained_with():
    body = timm_models.create_body(DEFAULT_BACKBONE, 28, pretrained=False, trainable=True)
    assert Backbone(body, 28, (3, 3, 384))(torch.randn(1, 3, 28, 28)).patches.shape == (1, 3, 3, 384)


def test_a_size_that_nobody_asked_for_gives_way_to_the_backbones_own(monkeypatch):
    create = timm.create_model

    def fixed_size(name, pretrained, **options):
        if options["img_size"] != 160:
            raise RuntimeError("Error(s) in loading state_dict:\n size mismatch for pos_embed")
        return create(name, **options)

    monkeypatch.setattr(timm, "create_model", fixed_size)
    assert build_backbone(Settings(backbone="test_vit"), 128, None).size == 160
    with pytest.raises(SizeError, match="Try --size 160"):
        build_backbone(Settings(backbone="test_vit", size=128), 128, None)
