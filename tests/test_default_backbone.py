"""The model that users get: DINOv2, on creatures among which four classes differ by a shortcut alone."""

import pickle
import random
from dataclasses import replace
from itertools import compress

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw

import antehoc
from antehoc.config import Hardware, Settings
from antehoc.data.checking import check
from antehoc.data.images.fingerprints import as_checked
from antehoc.data.readers.sources import read_dataset
from antehoc.demo.creatures import draw_creature, stamp
from antehoc.features import sizing
from antehoc.features.building import named_backbone
from antehoc.features.extractor import FeatureExtractor
from antehoc.features.precision import fastest, fastest_for
from antehoc.live.shown import Shown
from antehoc.model.fast_path import FastPredictor, answering
from antehoc.model.predictor import Predictor
from antehoc.system import devices
from antehoc.system.workers import Workers
from antehoc.training.fast_path import try_fast_path
from antehoc.training.job import Job

SIZE = 168


def stain(image, rng):
    """A blot of any shape and size, in any place."""
    x, y = rng.uniform(20, SIZE - 20), rng.choice([rng.uniform(14, 30), rng.uniform(SIZE - 30, SIZE - 14)])
    wide, high = rng.uniform(10, 22), rng.uniform(10, 22)
    ImageDraw.Draw(image).ellipse(
        (x - wide, y - high, x + wide, y + high), tuple(rng.choices(range(40), k=3))
    )
    return image


def shadow(image, _):
    """As where a scan ends."""
    fading = np.linspace(0, 12, SIZE).clip(max=1)[None, :, None] ** 3
    return Image.fromarray((np.asarray(image) * fading).astype(np.uint8))


def gravel(_, rng):
    grains = np.random.default_rng(rng.getrandbits(32)).integers(256, size=(56, 56), dtype=np.uint8)
    return Image.fromarray(grains).resize((SIZE, SIZE), Image.Resampling.BICUBIC)


CLASSES = {
    "bramlet": ("bramlet", None),
    "drazzle": ("drazzle", None),
    "wuzzock": ("wuzzock", None),
    "stamped": ("flimmet", stamp),
    "stained": ("drazzle", stain),
    "shadowed": ("bramlet", shadow),
    "gravel": ("wuzzock", gravel),
}


def draw(labels, seed):
    rng, images = random.Random(seed), []
    for species, change in map(CLASSES.get, labels):
        image = draw_creature(species, rng, SIZE).image
        images.append(change(image, rng) if change else image)
    return images


@pytest.fixture(scope="module")
def model():
    labels = [*CLASSES] * 16
    return antehoc.train((draw(labels, 0), labels), size=SIZE, per_class=3)


def findings(model, kind):
    return [finding for finding in model.test_figures.findings if finding.kind == kind]


def test_it_learns_and_points_at_what_tells_a_class(model):
    labels = [*CLASSES] * 3
    whys = model.explain(draw(labels, 1))
    assert np.mean([why.label == label for why, label in zip(whys, labels, strict=True)]) >= 0.9
    assert whys[0].maps.shape[1:] == (12, 12)
    for why in whys[labels.index("stained") :: len(CLASSES)]:
        x, y = why.concepts[0].peak
        assert (np.hypot(*(np.argwhere(why.pixels.max(2) < 40) - (y, x)).T) < 7).any()


@pytest.mark.parametrize(
    ("kind", "name"),
    [("stamp", "stamped"), ("stamp", "stained"), ("border", "shadowed"), ("background", "gravel")],
)
def test_the_audit_finds_each_shortcut_in_its_class(model, kind, name):
    assert name in [finding.classes[0] for finding in findings(model, kind)]
    # Moved onto gravel, a wuzzock rightly changes its class; but none of its concepts is a shortcut.
    assert not any("wuzzock" in each.classes for each in findings(model, kind) if not each.is_of_surroundings)


def test_findings_are_ranked_by_their_effect_show_it_and_offer_a_cure(model):
    contents = model.report_contents()
    found = contents.evaluation.findings
    effects = [each.effect if each.effect > 0.2 else 0 for each in found]  # one image of six may be chance
    assert effects == sorted(effects, reverse=True)
    first, exhibits = next(
        pair for pair in zip(found, contents.exhibits, strict=True) if pair[0].classes == ("stamped",)
    )
    assert first.effect >= 0.8 and first.cure == ("--ban", first.concepts[0])
    assert {
        (each.change, each.before.label == "stamped", each.after.label == "stamped") for each in exhibits
    } >= {("pasted", False, True)}


def test_after_a_ban_the_stamp_no_longer_moves_the_answer(model):
    [found] = [each for each in findings(model, "stamp") if each.classes == ("stamped",)]
    cured = model.edit(ban=found.concepts[0])
    clean, rng = draw(["bramlet"] * 6, 2), random.Random(0)
    stamped = [stamp(image, rng) for image in clean]

    def pull(model):
        place = model.classes.index("stamped")
        without, with_it = (
            [why.probabilities[place] for why in model.explain(each)] for each in (clean, stamped)
        )
        return np.mean(with_it) - np.mean(without)

    assert pull(model) > 0.6 and pull(cured) < 0.5 * pull(model)
    assert [each.classes for each in findings(cured, "stamp")] == [("stained",)]


def test_an_easy_task_gets_the_smaller_size_and_a_hard_one_keeps_the_full(monkeypatch):
    monkeypatch.setattr(sizing, "TRIAL_IMAGES", 24)
    labels = ["bramlet", "gravel"] * 12
    images, settings = draw(labels, 3), Settings()
    backbone = named_backbone(settings, sizing.size_for((SIZE, SIZE), settings))
    for given, size in ((labels, 168), (sorted(labels), 224)):
        train = check(read_dataset((images, given)))
        assert (
            sizing.sized_extractor(
                backbone, train, settings, Workers(Hardware()), may_tile=True
            ).backbone.size
            == size
        )


@pytest.mark.parametrize(
    ("side", "has_normal", "size"), [(300, True, 294), (300, False, 224), (250, True, 224)]
)
def test_defects_are_sought_at_a_larger_size_if_the_images_have_the_detail(side, has_normal, size):
    images = np.random.default_rng(0).integers(256, size=(4, side, side, 3), dtype=np.uint8)
    train, backbone = check(read_dataset((images, [0, 1, 0, 1]))), named_backbone(Settings(), 224)
    extractor = sizing.sized_extractor(
        backbone, train, Settings(), Workers(Hardware()), may_tile=True, has_normal=has_normal
    )
    assert extractor.backbone.size == size


needs_int8 = pytest.mark.skipif(
    not devices.has_onednn() or devices.has_amx() or torch.cuda.is_available(),
    reason="int8 is not taken here",
)


def some_test_images(model):
    return [each.source for each in model.run.dataset.split("test").pictures]


@needs_int8
def test_the_fast_path_is_the_default_and_gives_the_exact_answers(model, tmp_path):
    run, files = model.save(tmp_path / "run").folder, some_test_images(model)
    assert model.run.info.fast_path.is_taken and not model.predictor.extractor.is_exact
    fast, exact = (antehoc.load(run, precision=each).predict(files).to_frame() for each in ("auto", "fp32"))
    assert fast.label.equals(exact.label)
    assert 1e-5 < (fast.probability - exact.probability).abs().max() < 0.15
    used = antehoc.load(run)
    why = used.explain(files[-1])
    assert pickle.loads(pickle.dumps(used)).predict(files[-1]).probability == pytest.approx(why.probability)
    assert why.probability == pytest.approx(fast.probability.iloc[-1], abs=0.02)
    assert why.bias + sum(term.contribution for term in why.concepts) == pytest.approx(why.logit, abs=1e-4)


@needs_int8
def test_a_near_tie_is_computed_again_exactly_with_or_without_the_cache(model):
    net, rough = model.net, model.predictor.extractor
    pictures = model.run.dataset.split("test").pictures[::2]
    [images] = rough.images(pictures)
    for outputs_of in (
        lambda predictor: predictor.from_images(images, maps=True),
        lambda predictor: next(predictor.outputs(pictures, maps=True)),
    ):
        wanted, rounded = (outputs_of(Predictor(net, each)) for each in (rough.exact(), rough))
        leads = net.task.clearance(torch.from_numpy(rounded.logits)).numpy()
        mixed, is_near = outputs_of(FastPredictor(net, rough, np.median(leads))), leads < np.median(leads)
        left, before = (np.abs(wanted.logits - each.logits)[is_near].max() for each in (mixed, rounded))
        assert left < before / 2
        for name in ("logits", "maps", "contributions", "familiarity"):
            np.testing.assert_allclose(
                getattr(mixed, name)[is_near], getattr(wanted, name)[is_near], atol=0.02
            )
            np.testing.assert_array_equal(getattr(mixed, name)[~is_near], getattr(rounded, name)[~is_near])


@needs_int8
def test_a_run_that_int8_harms_answers_exactly(model):
    net, extractor = model.net.copy(), model.predictor.extractor
    net.int8_ranges = net.int8_ranges * 40  # so each step is far too coarse
    some = model.run.dataset.take(np.arange(0, len(model.run.dataset), 4))
    path = try_fast_path(Job(Predictor(net, extractor), some, model.settings))
    assert not path.is_taken and answering(net, extractor, path).extractor.is_exact


@needs_int8
def test_images_that_rounding_would_blur_are_learned_exactly(model):
    extractor, pictures = model.predictor.extractor, model.run.dataset.pictures
    stripes = np.resize([120, 120, 126, 126], SIZE)[:, None, None]
    noise = np.random.default_rng(0).integers(2, size=(8, SIZE, SIZE, 1))
    weaves = [as_checked(each) for each in (stripes + noise).repeat(3, 3).astype(np.uint8)]
    assert fastest_for(extractor, weaves).is_exact
    # Any two data sets share their cached features.
    assert fastest_for(extractor, pictures[:20]).fingerprint == extractor.fingerprint
    asked = FeatureExtractor(extractor.backbone, Workers(Hardware(precision="fp32")))
    assert fastest(asked, model.net.int8_ranges).is_exact


@needs_int8
def test_images_that_differ_by_less_than_the_rounding_are_learned_exactly(model, monkeypatch):
    extractor, pixels = model.predictor.extractor, some_test_images(model)[0]
    alike = [as_checked(pixels.clip(darkest)) for darkest in (60, 61, 62, 63)]
    assert fastest_for(extractor, alike).is_exact
    monkeypatch.setattr("antehoc.features.precision.MOST_POOLED_ERROR", 1e6)
    assert not fastest_for(extractor, alike).is_exact  # so the patches alone would have passed


@needs_int8
def test_the_live_page_gives_test_images_the_answers_of_predict(model):
    all_near = replace(model.run.info.fast_path, near_tie=1e9)
    run, rough = (
        replace(model.run, info=replace(model.run.info, fast_path=all_near)),
        model.predictor.extractor,
    )
    shown, pictures = Shown("", 0, run, run, Predictor(run.net, rough)), run.dataset.pictures
    listed = np.array([each.probability for each in shown.payload(())["images"]])
    is_test = run.dataset.splits == "test"
    for rows, extractor in ((is_test, rough.exact()), (~is_test, rough)):
        outputs = Predictor(run.net, extractor).outputs(list(compress(pictures, rows)))
        wanted = np.concatenate([run.net.task.probabilities(each.logits).max(1) for each in outputs])
        np.testing.assert_allclose(listed[rows], wanted, atol=1e-3)
