"""A yes or no for each label, from training to export."""

import json
import random

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import antehoc
from antehoc import AntehocError
from antehoc.demo.creatures import draw_creature

KINDS = ("bramlet", "drazzle", "flimmet")


def write_scenes(folder, count, seed):
    """Four places, of which each kind may take one. A flimmet never comes without a drazzle."""
    rng, noise, rows = random.Random(seed), np.random.default_rng(seed), []
    for number in range(count):
        kinds = [kind for kind in KINDS[:2] if rng.random() < 0.5]
        kinds += KINDS[2:] if "drazzle" in kinds and rng.random() < 0.7 else ()
        scene = Image.fromarray(noise.normal(128, 20, (192, 192)).astype(np.uint8)).convert("RGB")
        for kind, place in zip(kinds, rng.sample(range(4), 3), strict=False):
            scene.paste(draw_creature(kind, rng, 96).image, (96 * (place % 2), 96 * (place // 2)))
        scene.save(folder / f"{seed}-{number}.png")
        rows.append((f"{seed}-{number}.png", "|".join(kinds), "ab"[number % 2]))
    pd.DataFrame(rows, columns=["image", "labels", "site"]).to_csv(folder / f"{seed}.csv", index=False)
    return folder / f"{seed}.csv"


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("scenes"), 130, 0)


@pytest.fixture(scope="module")
def model(table, quick, tmp_path_factory):
    options = quick | {"size": 192, "per_class": 3}
    return antehoc.load(antehoc.train(table, tmp_path_factory.mktemp("run"), **options).folder)


def image_with(model, count):
    dataset = model.run.dataset.split("train")
    return next(
        each.source for row, each in enumerate(dataset.pictures) if len(dataset.labels_of(row)) == count
    )


def test_it_learns_each_label_from_its_own_concepts(model):
    figures = model.test_figures
    assert model.classes == KINDS and (model.net.classifier.allowed.sum(1) <= 3).all()
    assert figures.mean_average_precision > 0.85 and figures.headline == "mean_average_precision"
    low, high = figures.intervals["mean_average_precision"]
    assert low <= figures.mean_average_precision <= high and figures.by["site"].values[0].interval


def test_an_image_may_have_several_labels_or_none_and_each_sum_adds_up(model, cli):
    none, some = (
        json.loads(line)
        for line in cli(
            "predict", model.folder, image_with(model, 0), image_with(model, 3), "--json", "--probabilities"
        )[1].splitlines()
    )
    assert (none["label"], none["labels"]) == (None, []) and len(some["labels"]) > 1
    assert set(some["labels"]) == {name for name, chance in some["probabilities"].items() if chance > 0.5}
    why = json.loads(cli("explain", model.folder, image_with(model, 3), "--json")[1])
    assert [each["label"] for each in why["explanations"]] == some["labels"]
    for each in why["explanations"]:
        assert each["bias"] + sum(term["contribution"] for term in each["concepts"]) == pytest.approx(
            each["logit"]
        )
        assert 1 / (1 + np.exp(-each["logit"])) == pytest.approx(
            some["probabilities"][each["label"]], abs=1e-4
        )
    assert "neither is any other label" in cli("explain", model.folder, image_with(model, 0))[1]


def test_a_label_that_leans_on_its_companion_is_a_finding(table, quick):
    rows = pd.read_csv(table, keep_default_na=False)
    rows["labels"] = rows["labels"].str.replace("bramlet", "bramlet|nest")  # no picture shows a nest
    rows.to_csv(nests := table.with_name("nests.csv"), index=False)
    model = antehoc.train(nests, **quick | {"size": 192, "per_class": 3})
    found = {each.classes for each in model.run.info.findings if each.kind == "companion"}
    assert ("nest", "bramlet") in found
    assert all(set(pair) in ({"nest", "bramlet"}, {"drazzle", "flimmet"}) for pair in found)


def test_edits_and_updates_keep_the_task(model, tmp_path):
    key = model.concepts[int(model.net.classifier.shared_weights()[0].argmax())].id
    edited = model.edit(forbid={key: KINDS[0]}, recall={KINDS[1]: 0.8})
    assert edited.changes[0].dropped or edited.changes[-1].dropped
    updated = edited.update(write_scenes(tmp_path, 12, 1))
    assert len(updated.run.dataset.tags) == 142 and updated.run.info.recall == {KINDS[1]: 0.8}
    assert updated.evaluate(write_scenes(tmp_path, 6, 2)).images == 6


def test_onnx_gives_each_labels_sum(model, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    why = antehoc.load(model.folder, precision="fp32").explain(image_with(model, 3))
    session = runtime.InferenceSession(model.export(tmp_path / "model.onnx"))
    [found], [terms], [bias] = session.run(
        ["labels", "label_contributions", "label_bias"], {"images": why.pixels[None]}
    )
    assert set(np.array(KINDS)[found]) == set(why.labels)
    assert terms.sum(1) + bias == pytest.approx(why.concept_logits, abs=0.01)


def test_the_page_explains_and_corrects_every_label(model, browser):
    page, problems = browser.new_page(), []
    page.on("pageerror", problems.append)
    for view in ("overview", "classes/0", "findings", "groups", "images?label=flimmet"):
        page.goto(f"{(model.folder / 'report.html').as_uri()}#{view}")
        page.reload()
        assert not any(
            slip in page.locator("main:has(h1)").text_content()
            for slip in ("undefined", "NaN", "cannot be shown")
        )
    page.locator("a.card").first.click()
    page.get_by_text("Correct its labels").click()
    assert {"drazzle", "flimmet"} <= set(page.locator(".sum h2 a").all_text_contents())
    page.get_by_label("flimmet", exact=True).uncheck()
    assert "drazzle" in page.locator(".dock").text_content() and not problems


def test_a_method_that_cannot_says_so(table, quick):
    with pytest.raises(AntehocError, match="one label an image"):
        antehoc.train(table, method="sarkar", **quick)
