import pytest
import timm
import torch
from torch import nn

from antehoc import AntehocError, ConceptNet
from antehoc.config import METHODS, Hardware
from antehoc.features import timm_models
from antehoc.features.backbone import Backbone
from antehoc.model.layers import Squash
from antehoc.system import devices


def small_cnn():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(3, 12, 4, stride=4), nn.ReLU())


@pytest.mark.parametrize("method", METHODS)
def test_every_method_gives_one_output_whose_sum_is_exact(method):
    net = ConceptNet(small_cnn(), classes=3, concepts=6, method=method, attributes=2, size=16)
    output = net.eval()(torch.randint(256, (4, 3, 16, 16), dtype=torch.uint8))
    summed = (output.weights * output.activations[:, None]).sum(2) + output.bias
    torch.testing.assert_close(summed, output.concept_logits)
    assert output.logits is (output.reference_logits if method == "sarkar" else output.concept_logits)
    assert output.maps.shape == (4, 6, 4, 4)
    assert output.activations.min() >= 0 and output.activations.max() <= 1
    torch.testing.assert_close(output.maps.amax((2, 3)), output.activations)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("resnet10t", (2, 2, 512)),
        ("convnext_atto", (2, 2, 320)),
        ("mobilenetv3_small_050", (2, 2, 288)),
        ("vit_tiny_patch16_224", (4, 4, 192)),
        ("deit_tiny_distilled_patch16_224", (4, 4, 192)),
        ("swin_tiny_patch4_window7_224", (2, 2, 768)),
    ],
)
def test_each_family_of_backbones_gives_a_grid_of_patches(name, shape):
    backbone = Backbone(timm_models.create_body(name, 64, pretrained=False, trainable=False), 64).eval()
    pooled, patches, *_ = backbone(torch.zeros(2, 3, 64, 64, dtype=torch.uint8))
    assert backbone.shape == shape
    assert (pooled.shape, patches.shape) == ((2, shape[2]), (2, *shape))


def test_a_module_that_gives_one_vector_works_and_keeps_its_state():
    module = nn.Sequential(nn.Conv2d(3, 5, 3), nn.BatchNorm2d(5), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    net = ConceptNet(module, classes=2, concepts=3)
    assert module.training and module[1].num_batches_tracked == 0
    assert net(torch.randn(2, 3, 20, 20)).maps.shape == (2, 3, 1, 1)


def test_a_module_for_another_size_is_refused_with_the_way_out():
    with pytest.raises(AntehocError, match="Give the size"):
        ConceptNet(nn.Sequential(nn.Flatten(), nn.Linear(3 * 8 * 8, 4)), classes=2, concepts=3)


def test_parts_never_see_the_class_token():
    net = ConceptNet(timm.create_model("test_vit", num_classes=0), 3, 5, method="parts", size=160).eval()
    features = net.backbone(torch.randn(2, 3, 160, 160))
    other = net.from_features(features._replace(pooled=features.pooled + 5))
    assert torch.equal(other.logits, net.from_features(features).logits)


def test_a_resnet_that_learns_on_small_images_keeps_their_resolution():
    body = timm_models.create_body("resnet18", 32, pretrained=False, trainable=True)
    assert Backbone(body, 32).shape == (4, 4, 512)


@pytest.mark.parametrize("name", ["resnet19", "resnet18.nonsense", "hf-hub:someone/model", "local-dir:/etc"])
def test_only_timms_own_models_are_backbones(name):
    with pytest.raises(AntehocError, match="no timm backbone"):
        timm_models.check_name(name)


def test_categorical_values_share_one_unit_and_the_rest_stand_alone():
    logits = torch.tensor([[1.0, 2.0, 3.0, 0.5, -1.0]])
    expected = torch.cat([logits[:, :3].softmax(1), logits[:, 3:].sigmoid()], 1)
    torch.testing.assert_close(Squash([0, 0, 0, 1])(logits), expected)


def test_a_processor_capped_below_bf16_computes_in_fp32(monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX2")
    assert devices.pick_dtype(Hardware(), torch.device("cpu")) == torch.float32
