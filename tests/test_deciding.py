"""Operating points, familiarity and monitoring."""

import json
import random
from copy import deepcopy

import numpy as np
import pytest
import torch
from PIL import Image, ImageFilter

import antehoc
from antehoc import AntehocError
from antehoc.demo.creatures import SPECIES, draw_creature, stamp
from antehoc.monitoring import stream
from antehoc.monitoring.detection import crowd, shifts
from antehoc.training import familiarity
from antehoc.training.operating import set_operating_points

KNOWN = list(SPECIES)[:2]


def creatures_of(names, count, seed):
    rng = random.Random(seed)
    labels = [names[number % len(names)] for number in range(count)]
    return [draw_creature(label, rng, 96).image for label in labels], labels


@pytest.fixture(scope="module")
def model(quick, tmp_path_factory):
    """A fifth of the labels are wrong, so that recall has a price."""
    images, labels = creatures_of(KNOWN, 400, 0)
    labels = [KNOWN[label == KNOWN[0]] if number % 10 < 2 else label for number, label in enumerate(labels)]
    folder = tmp_path_factory.mktemp("noisy")
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        (folder / "data" / label).mkdir(parents=True, exist_ok=True)
        image.save(folder / "data" / label / f"{number}.png")
    return antehoc.train(folder / "data", folder / "run", **quick | {"size": 128, "epochs": 10})


def test_a_threshold_gives_its_recall_on_new_images_also_for_two_classes_at_once(trained):
    net, labels = deepcopy(trained().net).cpu(), torch.arange(4000) % 5
    held, new = (
        torch.randn(4000, 5, generator=torch.Generator().manual_seed(seed)) + 1.5 * torch.eye(5)[labels]
        for seed in (0, 1)
    )
    bias = net.classifier.bias.detach().clone()
    set_operating_points(net, "abcde", {"a": 0.9, "b": 0.7}, held, labels)
    answers = (new + net.classifier.bias - bias).argmax(1)
    assert [(answers[labels == label] == label).float().mean().item() for label in (0, 1)] == pytest.approx(
        [0.9, 0.7], abs=0.04
    )
    with pytest.raises(AntehocError, match="cannot reach these recalls together"):
        set_operating_points(net, "abcde", {"a": 0.98, "b": 0.98}, held, labels)


def test_recall_lives_in_the_bias_says_its_cost_and_outlasts_edits(model, cli, tmp_path):
    status, output, _ = cli("edit", model.folder, "--recall", f"{KNOWN[0]}=93%", "--out", tmp_path)
    edited = antehoc.load(tmp_path)
    [point] = edited.test_figures.operating_points
    assert status == 0 and "false alarms" in output and point.false_alarms > point.false_alarms_before
    assert edited.net.classifier.shared_weights().equal(model.net.classifier.shared_weights())
    assert (edited.net.classifier.bias - model.net.classifier.bias).tolist() == pytest.approx(
        [point.shift, 0], abs=1e-5
    )
    tested = edited.test_figures.by_class[0]
    low, high = tested.intervals["recall"]
    # The threshold is drawn from few images too, so the wanted share may lie a little outside.
    assert low <= tested.recall <= high and low - 0.05 < 0.93 < high + 0.05
    assert (round(tested.false_alarms, 4), round(tested.recall, 4)) in tested.curve
    assert edited.edit(forbid={model.concepts[0].id: KNOWN}).run.info.recall == {KNOWN[0]: 0.93}
    assert torch.allclose(
        edited.edit(recall={KNOWN[0]: None}).net.classifier.bias, model.net.classifier.bias, atol=1e-5
    )


@pytest.mark.parametrize(
    ("recall", "message"),
    [({"bramlet": 0.95}, "too few images"), ({"bramlet": 90}, "between 0 and 1"), ({"x": 0.9}, "no class")],
)
def test_a_recall_that_cannot_be_told_is_refused(creatures, quick, recall, message):
    with pytest.raises(AntehocError, match=message):
        antehoc.train(creatures, recall=recall, **quick)


@pytest.mark.parametrize("method", ["parts", "sarkar", "cbm", "senn"])
def test_every_method_finds_blank_and_noisy_images_unfamiliar_and_few_of_its_own(trained, method):
    rng = np.random.default_rng(5)
    junk = [Image.new("RGB", (90, 70), colour) for colour in ("white", "navy", "yellow")]
    junk += [rng.integers(256, size=(64, 64, 3), dtype=np.uint8)]
    model = trained(method=method)
    assert all(
        each.unfamiliar and each.familiarity < model.run.info.familiar_from for each in model.predict(junk)
    )
    assert model.test_figures.unfamiliar_share <= 0.1


def test_what_familiarity_stores_is_bounded(creatures, quick, monkeypatch):
    monkeypatch.setattr(familiarity, "KNOWN_IMAGES", 30)
    likeness = antehoc.train(creatures, **quick).net.likeness
    assert (~likeness.is_blank).sum() == 30


def test_the_tests_raise_few_false_alarms():
    rng = np.random.default_rng(0)
    shares = rng.uniform(size=100)
    assert (
        sum(bool(shifts(rng.binomial(300, shares), 300, rng.binomial(200, shares), 200)) for _ in range(200))
        <= 3
    )
    old, new = rng.normal(size=(2, 100, 1, 16))
    assert crowd(old, new) is None
    new[:15] = 3 + 0.3 * new[:15]
    assert len(set(crowd(old, new).rows) & set(range(15))) >= 14


def test_fresh_images_pass_and_the_page_replaces_only_its_kind(model, cli, tmp_path):
    for number, image in enumerate(creatures_of(KNOWN, 100, 1)[0]):
        image.save(tmp_path / f"<b>{number}.png")
    (tmp_path / "empty.png").touch()
    status, output, _ = cli("monitor", model.folder, tmp_path, "--json", "--out", tmp_path / "page.html")
    found = json.loads(output)
    assert (status, found["changed"], found["images"], found["unreadable"]) == (0, False, 100, 1)
    assert "&lt;b&gt;" in (tmp_path / "page.html").read_text() and found["worth_labelling"]
    assert cli("monitor", model.folder, tmp_path, "--out", tmp_path / "<b>0.png")[0] == 2


@pytest.mark.parametrize("change", ["stamp", "blur", "class"])
def test_a_change_in_a_tenth_of_the_images_is_found_and_shown(model, change):
    images, rng = creatures_of(KNOWN, 300, 2)[0], random.Random(0)
    images[:30] = {
        "stamp": [stamp(image.copy(), rng) for image in images[:30]],
        "blur": [image.filter(ImageFilter.GaussianBlur(1.5)) for image in images[:30]],
        "class": creatures_of(list(SPECIES)[2:3], 30, 3)[0],
    }[change]
    drift, changed = model.monitor(images), {f"image {number}" for number in range(30)}
    assert drift.changed and np.mean([each.image in changed for each in drift.changes[0].examples]) > 0.7
    assert len(changed & {each.image for each in drift.worth_labelling}) >= 15


def test_monitoring_needs_no_training_image_keeps_a_bounded_sample_and_tells_its_status(
    model, cli, tmp_path, monkeypatch
):
    monkeypatch.setattr(stream, "SAMPLED_IMAGES", 25)
    for number, image in enumerate(creatures_of(list(SPECIES)[2:], 60, 4)[0]):
        image.save(tmp_path / f"{number}.png")
    status, output, _ = cli(
        "monitor", model.save_pretrained(tmp_path / "public"), tmp_path, "--out", tmp_path / "page.html"
    )
    assert status == 1 and "The 60 images have changed" in output and "of 25 images" in output
