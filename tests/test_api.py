import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

import antehoc
from antehoc import AntehocError
from antehoc.features import timm_models


def same_weights(one, other):
    theirs = other.net.state_dict()
    return all(torch.equal(value, theirs[name]) for name, value in one.net.state_dict().items())


def noise_folder(folder, counts):
    rng = np.random.default_rng(0)
    for name, count in counts.items():
        (folder / name).mkdir(parents=True)
        for number in range(count):
            Image.fromarray(rng.integers(256, size=(40, 50, 3), dtype=np.uint8)).save(
                folder / name / f"{number}.png"
            )
    return folder


def test_the_same_seed_gives_the_same_model_whatever_the_files_are_called(
    trained, creatures, quick, tmp_path
):
    data = shutil.copytree(creatures, tmp_path / "data")
    for number, file in enumerate(sorted(data.rglob("*.png"), reverse=True)):
        file.rename(file.with_name(f"renamed{number:03}.png"))
    assert same_weights(antehoc.train(data, **quick), trained())
    assert antehoc.train(data, seed=1, **quick).run.info.id != trained().run.info.id


@pytest.mark.parametrize(
    "options",
    [
        {"method": "parts", "tune": "finetune"},
        {"method": "parts", "tune": "scratch"},
        {"method": "sarkar", "tune": "scratch", "rotation": True},
        {"method": "senn", "tune": "finetune"},
        {"method": "cbm", "tune": "finetune", "cbm_training": "sequential"},
    ],
    ids=lambda options: "-".join(map(str, options.values())),
)
def test_a_backbone_that_learns_changes_and_is_saved(trained, options):
    model = trained(size=56, epochs=1, **options)
    torch.manual_seed(0)
    start = timm_models.create_body(
        "resnet18.a1_in1k", 56, pretrained=options["tune"] != "scratch", trainable=True
    )
    assert not torch.equal(model.net.backbone.body.conv1.weight.cpu(), start.conv1.weight)
    assert antehoc.load(model.folder).evaluate().confusion == model.test_figures.confusion


def test_rotation_and_the_decoder_learn_on_a_frozen_backbone(trained):
    first, *_, last = trained(method="sarkar", rotation=True, rotation_weight=5, epochs=100).run.history
    assert last.losses["rotation"] < 0.8 * first.losses["rotation"]
    assert last.losses["reconstruction"] < 0.8 * first.losses["reconstruction"]


@pytest.mark.parametrize(
    ("method", "weights"),
    [("sarkar", {"attributes": 40, "fidelity": 4}), ("senn", {"attributes": 10, "stability": 1})],
)
def test_a_frozen_training_weighs_its_losses_as_documented(trained, method, weights):
    losses = dict(trained(attributes=True, method=method).run.history[-1].losses)
    total = losses.pop("total")
    assert total == pytest.approx(sum(weights.get(name, 1) * loss for name, loss in losses.items()), rel=1e-4)


def test_an_independent_bottleneck_is_right_on_the_true_attributes(trained):
    assert trained(method="cbm", cbm_training="independent").test_figures.correction_curve[-1] == 1


@pytest.mark.parametrize("method", ["parts", "sarkar"])
@pytest.mark.parametrize(
    "counts", [{"NA": 5, "007": 5}, {"7": 1, "Rosé": 1}, {"=1+1": 1, "a": 3, "b": 9}], ids=str
)
def test_tiny_and_lopsided_data_trains_and_keeps_its_names(tmp_path, quick, method, counts):
    model = antehoc.train(noise_folder(tmp_path / "data", counts), tmp_path / "run", method=method, **quick)
    assert set(antehoc.load(tmp_path / "run").classes) == set(counts)
    largest = max(counts, key=counts.get)
    learned = [each.source for each in model.run.dataset.split("train").pictures]
    answers = model.predict([file for file in learned if file.parent.name == largest])
    assert np.mean([answer.label == largest for answer in answers]) > 0.5  # noise is only learned by heart


def test_arrays_train_and_can_be_edited_while_in_memory(creatures, quick):
    files = sorted((creatures / "train").rglob("*.png"))
    model = antehoc.train(
        (np.stack([Image.open(file) for file in files]), [file.parent.name for file in files]), **quick
    )
    assert model.edit(ban=model.concepts[0].id).changes


def test_the_splits_and_each_epoch_are_saved_with_the_run(trained):
    folder = trained(method="sarkar").folder
    assert set(json.loads((folder / "data.json").read_text())["splits"]) == {"train", "val", "test"}
    epochs = [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]
    assert [epoch["epoch"] for epoch in epochs] == list(range(1, 21))
    assert {"accuracy", "loss"} <= epochs[0]["validation"].keys()


def test_a_config_file_sets_options_and_arguments_override_it(creatures, quick, tmp_path):
    (tmp_path / "c.toml").write_text(
        'method = "sarkar"\nconcepts = 7\nfidelity-weight = 2\n', encoding="utf-8-sig"
    )
    settings = antehoc.train(
        creatures, config=tmp_path / "c.toml", concepts=9, **quick | {"epochs": 1}
    ).settings
    assert (settings.method, settings.concepts, settings.fidelity_weight) == ("sarkar", 9, 2)


def test_tensorboard_gets_the_losses(creatures, quick, tmp_path):
    antehoc.train(creatures, method="sarkar", tensorboard=str(tmp_path), **quick | {"epochs": 2})
    assert b"heads/loss/fidelity" in next(tmp_path.rglob("events.*")).read_bytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backbone": "resnet19"}, "Did you mean"),
        ({"method": "cbm"}, "Give --attributes"),
        ({"rotation": True}, "--method sarkar"),
        ({"epochs": 0}, "epochs"),
        ({"fidelity_weight": float("nan")}, "fidelity_weight"),
        ({"epoch": 3}, "Did you mean 'epochs'"),
        ({"config": "nowhere.toml"}, "neither a file nor a preset"),
        ({"review": "nowhere.json"}, "cannot be read"),
    ],
)
def test_bad_options_are_refused_and_leave_nothing(creatures, quick, tmp_path, options, message):
    with pytest.raises(AntehocError, match=message):
        antehoc.train(creatures, tmp_path / "run", **quick | options)
    assert not any(tmp_path.iterdir())


def test_bad_data_and_failed_downloads_leave_nothing(creatures, quick, tmp_path, monkeypatch):
    def offline(*_, **__):
        raise ConnectionError("no route")

    monkeypatch.setattr(timm_models.timm, "create_model", offline)
    (tmp_path / "empty").mkdir()
    cases = {
        tmp_path / "missing": "does not exist",
        tmp_path / "empty": "no images",
        noise_folder(tmp_path / "lonely", {"a": 3}): "at least two classes",
        creatures: "cannot be loaded: no route",
    }
    for data, message in cases.items():
        with pytest.raises(AntehocError, match=message):
            antehoc.train(data, tmp_path / "run", **quick)
    assert not (tmp_path / "run").exists()


def test_a_loss_that_explodes_ends_in_a_message(creatures, quick):
    with pytest.raises(AntehocError, match="lower --learning-rate"):
        antehoc.train(creatures, method="sarkar", learning_rate=1e30, **quick)


def test_a_users_module_learns_after_a_frozen_training_which_keeps_its_own_copy(creatures):
    module = nn.Sequential(nn.Conv2d(3, 16, 8, stride=8), nn.ReLU())
    options = {"backbone": module, "size": 32, "epochs": 1, "method": "sarkar"}
    start = module[0].weight.clone()
    frozen = antehoc.train(creatures, **options)
    antehoc.train(creatures, tune="finetune", **options)
    assert not torch.equal(module[0].weight, start)
    assert torch.equal(frozen.net.backbone.body[0].weight.cpu(), start)


def test_the_callers_random_state_and_settings_stay_as_they_were(creatures, tmp_path):
    script = f"""
import random, torch, antehoc
def state():
    return random.getstate(), torch.get_rng_state().tolist(), torch.backends.cudnn.benchmark
before = state()
options = dict(backbone="test_resnet", tune="scratch", size=64, epochs=1)
antehoc.train({str(creatures)!r}, {str(tmp_path)!r}, **options)
antehoc.load({str(tmp_path)!r}).edit(ban="c1")
print(state() == before)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "True\n"
