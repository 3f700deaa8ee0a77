import csv
import json
import shutil
from copy import deepcopy

import numpy as np
import pytest
import torch
from torch import nn

import antehoc
from antehoc import AntehocError, api
from antehoc.comparison import trials
from antehoc.comparison.columns import COLUMNS
from antehoc.comparison.rows import list_rows
from antehoc.config import configure
from antehoc.data.readers.sources import read_dataset
from antehoc.training import loop

HOSTILE = '<img src=x onerror="alert(1)">'


@pytest.fixture(scope="module")
def tiny():
    torch.manual_seed(0)
    body = nn.Sequential(nn.Conv2d(3, 16, 4, 4), nn.ReLU(), nn.Conv2d(16, 32, 2, 2), nn.ReLU())
    return {"backbone": body, "size": 32, "epochs": 2, "precision": "fp32"}


@pytest.fixture(scope="module")
def everything(creatures):
    return {"attributes": creatures / "attributes.csv", "seeds": 2}


def watch(patch):
    """The models that `compare` trains from now on."""
    models, train = [], api.train
    patch.setattr(api, "train", lambda *args, **kwargs: models.append(train(*args, **kwargs)) or models[-1])
    return models


@pytest.fixture(scope="module")
def finished(creatures, tiny, everything, tmp_path_factory):
    out = tmp_path_factory.mktemp("comparison")
    with pytest.MonkeyPatch.context() as patch:
        models = watch(patch)
        return antehoc.compare(creatures, out, **everything, **tiny), out, models


def by_name(comparison):
    return {(row["method"], row["supervision"]): row for row in comparison.to_dicts()}


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_every_row_and_seed_has_the_same_splits_and_size(finished):
    models = finished[2]
    assert len(models) == 20 and {model.settings.seed for model in models} == {0, 1}
    datasets = [model.run.dataset for model in models]
    assert (
        len({tuple(zip((p.key for p in each.pictures), each.splits, strict=True)) for each in datasets}) == 1
    )
    assert {each.made_splits for each in datasets} == {()}
    assert {model.settings.size for model in models} == {32}


def test_a_row_has_the_figures_that_apply_to_it(finished):
    rows = by_name(finished[0])
    assert "annotated concepts" in rows["cbm", "none"]["reason"]
    assert rows["cbm", "none"]["accuracy"] is None
    assert all(rows["sarkar", "attributes"][column.key] is not None for column in COLUMNS)
    assert rows["sarkar", "none"]["explanation_error"] > 0 and rows["sarkar", "none"]["attribute_f1"] is None
    assert rows["cbm", "attributes"]["fidelity"] is rows["senn", "none"]["fidelity"] is None
    assert rows["black box", "none"]["concepts"] is None
    assert rows["sarkar", "none"]["concepts"] == rows["cbm", "attributes"]["concepts"]
    assert rows["sarkar", "none"]["training_parameters"] > rows["sarkar", "none"]["parameters"]


def test_figures_are_the_mean_and_deviation_of_the_models_own(finished):
    comparison, _, models = finished
    own = [model.evaluate().accuracy for model in models if model.settings.rotation]
    row = by_name(comparison)["sarkar", "rotation"]
    assert (row["accuracy"], row["accuracy_spread"]) == pytest.approx((np.mean(own), np.std(own, ddof=1)))


def test_the_frozen_black_box_is_the_linear_probe(finished):
    rows = by_name(finished[0])
    assert rows["black box", "none"]["accuracy"] == rows["cbm", "attributes"]["reference_accuracy"]


def test_random_concepts_mirror_parts_and_stay_random(finished):
    parts, *_, random = finished[2][:10]
    assert random.settings.random_concepts == len(parts.concepts)
    assert (random.net.classifier.shared_weights() > 0).sum(1).max() <= parts.settings.per_class
    torch.testing.assert_close(random.net.encoder.unit_directions(), random.net.encoder.anchors)


def test_the_files_and_the_terminal_show_every_row(finished):
    comparison, out, _ = finished
    with (out / "compare.csv").open(encoding="utf-8-sig") as file:
        stored = list(csv.DictReader(file))
    assert [row["method"] for row in stored] == list(comparison.to_frame()["method"])
    assert float(stored[0]["accuracy"]) == comparison.to_dicts()[0]["accuracy"]
    reports = [out / row["report"] for row in stored if row["report"]]
    assert len(reports) == 9 and set(reports) == set(out.rglob("report.html"))
    page = (out / "compare.html").read_text(encoding="utf-8")
    assert all(column.title in page for column in COLUMNS) and page.count('<g class="mark"') == 9
    assert sum(max(map(len, column)) + 2 for column in zip(*comparison.to_cells(), strict=True)) <= 120
    assert "annotated concepts" in comparison._repr_html_()
    json.dumps(comparison.to_dicts(), allow_nan=False)


def test_running_again_does_no_work(finished, creatures, tiny, everything, monkeypatch):
    monkeypatch.setattr(api, "train", None)
    monkeypatch.setattr(trials, "extractor_for", None)
    assert antehoc.compare(creatures, finished[1], **everything, **tiny).to_dicts() == finished[0].to_dicts()


def test_other_data_or_settings_are_refused(finished, creatures, tiny, everything):
    out, before = finished[1], contents(finished[1])
    retrained = deepcopy(tiny["backbone"])
    retrained[0].bias.data += 1
    changes = {
        "--epochs": {"epochs": 3},
        "the data": {"attributes": None},
        "weights": {"backbone": retrained},
    }
    for named, change in changes.items():
        with pytest.raises(AntehocError, match=named):
            antehoc.compare(creatures, out, **everything | tiny | change)
    assert contents(out) == before


def test_methods_and_seeds_can_be_added(creatures, tiny, tmp_path, monkeypatch):
    data = shutil.copytree(creatures, tmp_path / HOSTILE)
    antehoc.compare(data, tmp_path / "out", methods=["cbm"], seeds=1, **tiny)
    models = watch(monkeypatch)
    antehoc.compare(data, tmp_path / "out", methods=["cbm", "senn"], seeds=2, **tiny)
    assert [model.settings.seed for model in models] == [0, 1, 1, 1]
    page = (tmp_path / "out/compare.html").read_text(encoding="utf-8")
    assert "<img" not in page and "&lt;img" in page


def test_an_interrupted_training_goes_on_from_its_checkpoint(creatures, tiny, tmp_path, monkeypatch):
    options = tiny | {"methods": ["cbm"], "seeds": 1, "tune": "finetune"}
    weights, epochs, train_epoch = deepcopy(tiny["backbone"].state_dict()), [], loop._train_epoch

    def interrupting(step, stage, train, number):
        epochs.append(number)
        if len(epochs) == 2:
            raise KeyboardInterrupt
        return train_epoch(step, stage, train, number)

    monkeypatch.setattr(loop, "_train_epoch", interrupting)
    with pytest.raises(KeyboardInterrupt):
        antehoc.compare(creatures, tmp_path, **options)
    box = by_name(antehoc.compare(creatures, tmp_path, **options))["black box", "none"]
    assert epochs[:3] == [0, 1, 1]
    assert box["training_seconds"] >= 2 * box["epoch_seconds"]
    assert not any(path.is_dir() for path in (tmp_path / "trials").iterdir())
    torch.testing.assert_close(tiny["backbone"].state_dict(), weights)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"methods": ["sarker"]}, "sarkar"),
        ({"methods": []}, "no method"),
        ({"seeds": 0}, "1 or more"),
        ({"method": "cbm"}, "each row"),
        ({"devices": 2}, "one device"),
        ({"epoch": 1}, "epochs"),
        ({"config": "cifar"}, "preset"),
        ({"attributes": "nowhere.csv"}, "does not exist"),
    ],
)
def test_bad_input_leaves_no_trace(creatures, tiny, tmp_path, change, message):
    with pytest.raises(AntehocError, match=message):
        antehoc.compare(creatures, tmp_path / "out", **tiny | change)
    assert not contents(tmp_path)


def test_someone_elses_table_is_not_replaced(creatures, tiny, tmp_path):
    (tmp_path / "compare.csv").write_text("mine")
    with pytest.raises(AntehocError, match="would be lost"):
        antehoc.compare(creatures, tmp_path, **tiny)


@pytest.mark.parametrize(
    ("name", "concepts"), [("cifar10", 10), ("imagenet", 100), ("awa2", 85), ("cub", 312)]
)
def test_a_preset_gives_the_papers_rows(creatures, name, concepts):
    settings, _ = configure({}, name)
    assert (settings.method, settings.backbone) == ("sarkar", "resnet18.a1_in1k")
    rows = list_rows(
        ["sarkar", "cbm", "senn"], settings, read_dataset(creatures, creatures / "attributes.csv")
    )
    counts = {row.title: row.settings.concepts for row in rows if row.reason is None}
    assert counts["sarkar"] == counts["sarkar with rotation"] == counts["senn"] == concepts
    assert counts["sarkar with attributes"] is counts["cbm with attributes"] is None
