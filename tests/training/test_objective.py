import pytest
import torch
from torch import nn

from antehoc import ConceptNet, Objective
from antehoc.methods.senn import stability_loss
from antehoc.training import losses
from antehoc.training.augmentation import augment, turn

WEIGHTS = ("classification", "reconstruction", "fidelity", "attribute", "rotation")


def make(method="sarkar", **options):
    torch.manual_seed(0)
    body = nn.Sequential(nn.Conv2d(3, 16, 8, stride=8), nn.Tanh(), nn.Flatten(), nn.Linear(256, 24))
    return Objective(ConceptNet(body, 4, 8, method=method, attributes=2, size=32), **options)


@pytest.fixture(scope="module")
def batch():
    """Images that are bright at the top, in a colour that gives the class and two attributes."""
    generator = torch.Generator().manual_seed(0)
    labels = torch.arange(32) % 4
    attributes = torch.stack([labels % 2, labels // 2], 1).float()
    colours = torch.cat([attributes, torch.rand(32, 1, generator=generator)], 1) * 2 - 1
    images = colours[:, :, None, None] + torch.linspace(1, -1, 32)[:, None].expand(32, 32)
    return images, labels, attributes


def reached(objective, loss):
    loss.backward()
    names = [name for name, each in objective.named_parameters() if each.grad is not None and each.grad.any()]
    return {name.removeprefix("net.").split(".")[0] for name in names}


@pytest.mark.parametrize(
    ("term", "parts"),
    [
        ("classification", {"backbone", "reference"}),
        ("reconstruction", {"backbone", "encoder", "decoder"}),
        ("fidelity", {"backbone", "reference", "encoder", "classifier"}),
        ("attributes", {"backbone", "encoder"}),
        ("rotation", {"backbone", "encoder", "rotation_head"}),
    ],
)
def test_each_loss_reaches_the_parameters_it_should_and_no_others(batch, term, parts):
    objective = make(rotation=True)
    assert reached(objective, objective(*batch).terms[term]) == parts


@pytest.mark.parametrize(
    ("weight", "term"),
    list(
        zip(WEIGHTS, ("classification", "reconstruction", "fidelity", "attributes", "rotation"), strict=True)
    ),
)
def test_each_weight_lowers_its_own_loss_in_a_plain_loop(batch, weight, term):
    def final(value):
        objective = make(rotation=True, **{f"{weight}_weight": value})
        optimizer = torch.optim.Adam(objective.parameters(), 5e-3, eps=1e-4)
        for _ in range(60):
            optimizer.zero_grad()
            objective(*batch).total.backward()
            optimizer.step()
        return objective(*batch).terms[term].item()

    assert final(2.0) < 0.7 * final(1e-9)


def test_the_total_is_the_weighted_sum(batch):
    result = make(rotation=True, **{f"{name}_weight": 2.0 for name in WEIGHTS})(*batch)
    assert len(result.terms) == 5
    torch.testing.assert_close(result.total, 2 * sum(result.terms.values()))


@pytest.mark.parametrize("method", ["parts", "cbm", "senn"])
def test_a_yardstick_reference_head_does_not_shape_the_backbone(batch, method):
    objective = make(method)
    assert reached(objective, objective(*batch).terms["reference"]) == {"reference"}


@pytest.mark.parametrize(
    ("training", "parts"), [("joint", {"backbone", "encoder", "classifier"}), ("sequential", {"classifier"})]
)
def test_only_a_joint_bottleneck_lets_the_class_shape_its_concepts(batch, training, parts):
    objective = make("cbm", cbm_training=training)
    assert reached(objective, objective(*batch).terms["classification"]) == parts


def test_the_stability_penalty_is_that_of_the_senn_paper():
    torch.manual_seed(0)
    net = ConceptNet(nn.Sequential(nn.Flatten(), nn.Linear(12, 5)), 1, 3, method="senn", size=2)
    image = torch.randn(1, 3, 2, 2, requires_grad=True)
    jacobian = torch.autograd.functional.jacobian
    of_logit = jacobian(lambda x: net(x).logits[0, 0], image).flatten()
    of_concepts = jacobian(lambda x: net(x).activations[0], image).flatten(1)
    output = net(image)
    expected = (of_logit - output.weights[0, 0] @ of_concepts).square().sum()
    torch.testing.assert_close(stability_loss(output, image), expected, rtol=1e-3, atol=0)


def test_blank_annotations_give_no_gradient_and_no_nan():
    activations = torch.full((2, 2), 0.3, requires_grad=True)
    annotations = torch.tensor([[1, torch.nan], [torch.nan, 0]])
    losses.attribute_loss(activations, annotations, torch.tensor(0.5)).backward()
    assert activations.grad.sign().tolist() == [[-1, 0], [0, 1]]


def test_augmentation_moves_each_image_its_own_way_and_invents_no_pixels():
    torch.manual_seed(0)
    image = torch.randint(100, (1, 3, 16, 16), dtype=torch.uint8)
    result = augment(image.expand(8, -1, -1, -1))
    assert len(result.flatten(1).unique(dim=0)) == 8
    assert set(result.unique().tolist()) <= {*image.unique().tolist(), 128}


def test_the_turns_say_how_each_image_was_turned():
    images = torch.randn(6, 3, 4, 4)
    for image, turned, quarters in zip(images, *turn(images), strict=True):
        assert torch.equal(turned, image.rot90(int(quarters), (1, 2)))
