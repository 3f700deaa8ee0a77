"""A table's other columns: figures by them, and fits that are balanced by them."""

import json
import random

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import antehoc
from antehoc import AntehocError
from antehoc.data.metadata import SMALLEST_CELL, balanced_by, categories
from antehoc.data.readers.sources import read_dataset
from antehoc.demo.creatures import draw_creature
from antehoc.evaluation.groups import column_figures
from antehoc.tasks import Task

TRAIN = {("drazzle", "sea"): 54, ("drazzle", "wall"): 8, ("snorple", "sea"): 8, ("snorple", "wall"): 54}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """Two species that are alike, each mostly at its own site."""
    folder, rng, rows = tmp_path_factory.mktemp("sites"), random.Random(0), []
    for (species, site), count in TRAIN.items():
        for split in ["train"] * count + ["test"] * 15:
            draw_creature(species, rng, 128, site).image.save(folder / f"{len(rows)}.png")
            rows.append((f"{len(rows)}.png", species, split, site, rng.randrange(20, 80)))
    pd.DataFrame(rows, columns=["image", "label", "split", "Site", "age"]).to_csv(
        folder / "labels.csv", index=False
    )
    return folder / "labels.csv"


@pytest.fixture(scope="module")
def model(table, quick):
    return antehoc.train(table, table.parent / "run", **quick | {"size": 128})


def test_the_figures_by_a_column_are_those_of_its_images(model, table, cli):
    rows = pd.read_csv(table).query("split == 'test'")
    rows["right"] = [
        each.label for each in model.predict([table.parent / name for name in rows.image])
    ] == rows.label
    found = json.loads(cli("evaluate", model.folder, "--by", "site", "--by", "age", "--json")[1])["by"]
    expected = rows.groupby(["Site", "label"]).right.mean()
    for each in found["Site"]["values"]:
        assert each["class_accuracy"] == pytest.approx(expected[each["value"]].to_dict())
    assert found["Site"]["worst_group"]["accuracy"] == pytest.approx(expected.min())
    assert len(found["age"]["values"]) == 4
    assert found["Site"]["concepts"][0]["dependence"] > 0.5 > found["age"]["concepts"][0]["dependence"]
    assert "Worst group" in cli("evaluate", model.folder, "--by", "site")[1]
    assert list(model.test_figures.by) == ["Site"]


def test_balancing_lifts_the_worst_group_in_a_training_and_in_an_edit(model, table, quick):
    before = model.test_figures.by["Site"].worst_group.accuracy
    edited = model.edit(balance_by="site")
    for balanced in (edited, antehoc.train(table, balance_by="site", **quick | {"size": 128})):
        assert balanced.test_figures.by["Site"].worst_group.accuracy > before
    assert edited.consequences.figures[-1].before == before
    assert edited.edit(forbid={edited.concepts[0].id: "drazzle"}).settings.balance_by == "Site"


def test_a_column_that_was_added_after_the_training_is_found(model, table):
    pd.read_csv(table).assign(camera=lambda rows: rows.index % 3).to_csv(table, index=False)
    assert [each.images for each in model.evaluate(by="camera").by["camera"].values] == [20, 20, 20]


def test_a_missing_column_is_refused_and_none_is_published(model, trained, tmp_path):
    with pytest.raises(AntehocError, match="Did you mean 'Site'"):
        model.evaluate(by="sitte")
    public = antehoc.load(model.save_pretrained(tmp_path))
    assert not public.run.dataset.metadata and not public.test_figures.by
    with pytest.raises(AntehocError, match="Give as DATA a table"):
        public.edit(balance_by="site")


def dataset_of(labels, sites):
    images = [np.zeros((4, 4, 3), np.uint8)] * len(labels)
    return read_dataset(pd.DataFrame({"image": images, "label": labels, "site": sites}))


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.lists(st.integers(SMALLEST_CELL, 40), min_size=6, max_size=6))
def test_under_the_weights_a_column_says_nothing_of_the_class(counts):
    cells = np.repeat(np.arange(6), counts)
    dataset = balanced_by(dataset_of(cells // 3, cells % 3), "site")
    weights = Task().image_weights(torch.from_numpy(dataset.labels), torch.from_numpy(dataset.emphasis))
    assert np.bincount(cells, weights) == pytest.approx([len(cells) / 6] * 6, rel=1e-4)


def test_a_column_that_is_the_class_cannot_be_balanced():
    with pytest.raises(AntehocError, match="without exception"):
        balanced_by(dataset_of([*"aabb"], [*"xxyy"]), "site")


def test_a_concept_that_follows_only_the_class_does_not_depend_on_its_usual_site():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=400)
    sites = labels ^ (rng.random(400) < 0.2)
    activations = np.stack([labels, sites], 1) + rng.normal(0, 0.1, (400, 2))
    dataset = dataset_of(labels, sites)
    found = column_figures(dataset, "site", dataset.members, activations, ["bird", "water"]).concepts
    assert [(each.concept, round(each.dependence, 1)) for each in found] == [("water", 0.9), ("bird", 0.0)]
    assert found[0].strongest_in == "1"


def test_values_are_merged_by_case_and_blanks_are_kept_apart():
    values, places = categories(np.array(["Ulm", "", "ulm", "Bonn", "Ulm"], object))
    assert (values, places.tolist()) == (["Bonn", "Ulm", "(blank)"], [1, 2, 1, 0, 1])
