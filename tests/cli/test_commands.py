import csv
import json
import shutil
import signal
import subprocess
import sys

import pytest


def objects(result):
    status, output, messages = result
    assert status == 0, messages
    return [json.loads(line) for line in output.splitlines()]


def test_help_answers_without_torch():
    line = [sys.executable, "-X", "importtime", "-m", "antehoc", "train", "--help"]
    result = subprocess.run(line, capture_output=True, text=True, check=True)
    assert "--fidelity-weight" in result.stdout
    assert " torch" not in result.stderr


def test_train_passes_its_flags_on_and_writes_the_report(cli, creatures, tmp_path):
    flags = "--method sarkar --backbone resnet18.a1_in1k --size 64 --epochs 2 --concepts 6 --rotation"
    status, output, _ = cli("train", creatures, "--out", tmp_path, *flags.split())
    settings = json.loads((tmp_path / "run.json").read_text())["settings"]
    assert (status, settings["concepts"], settings["rotation"]) == (0, 6, True)
    assert "accuracy" in output and (tmp_path / "report.html").exists()


def test_the_json_of_predict_explain_and_evaluate(cli, trained, creatures):
    run, images = trained().folder, creatures / "test"
    answers = objects(cli("predict", run, images, "--json", "--activations"))
    whys = objects(cli("explain", run, images, "--json"))
    (figures,) = objects(cli("evaluate", run, "--json"))
    assert len(answers) == len(whys) == figures["images"] == 40
    for answer, why in zip(answers, whys, strict=True):
        assert (answer["image"], answer["label"]) == (why["image"], why["label"])
        assert why["bias"] + sum(term["contribution"] for term in why["concepts"]) == pytest.approx(
            why["logit"]
        )
        for term in why["concepts"]:
            assert term.keys() == {"id", "name", "activation", "weight", "contribution", "peak"}
            assert term["activation"] == pytest.approx(answer["activations"][term["id"]], abs=1e-5)
    assert figures["explanation_error"] is None
    assert {"faithfulness", "fidelity", "intervention_accuracy", "findings"} <= figures.keys()


def test_set_takes_a_categorical_id_and_plots_never_share_a_name(cli, trained, creatures, tmp_path):
    image = next((creatures / "test" / "bramlet").iterdir())
    arguments = trained(attributes=True).folder, image, image, "--set", "head=horns=0,25", "--plot", tmp_path
    why, _ = objects(cli("explain", *arguments, "--set", "spots=1", "--set", "long_ears=1", "--json"))
    assert {term["id"]: term["activation"] for term in why["concepts"]}["head=horns"] == 0.25
    assert len(list(tmp_path.glob("*.png"))) == 2


def test_csv_keeps_text_from_becoming_a_formula_and_has_a_row_for_a_bad_file(
    cli, trained, creatures, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copy(next(creatures.rglob("*.png")), "=1+1.png")
    (tmp_path / "empty.png").touch()
    for verb in ("predict", "explain"):
        assert cli(verb, trained().folder, "=1+1.png", "empty.png", "--csv", "out.csv")[0] == 0
        first, *_, last = csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines())
        assert (first["image"], first["error"], last["label"]) == ("'=1+1.png", "", "")
        assert "empty" in last["error"]


def test_edit_prints_what_changed_and_text_output_shows_the_new_name(cli, trained, creatures, tmp_path):
    model = trained()
    banned, renamed = model.concepts[0].id, model.concepts[-1].id
    status, output, _ = cli(
        "edit", model.folder, "--out", tmp_path, "--ban", banned, "--rename", f"{renamed}=[red]a=b"
    )
    assert status == 0 and "dropped" in output and banned in output
    assert "[red]a=b" in cli("explain", tmp_path, creatures / "test")[1]


def test_report_also_draws_the_papers_pictures(cli, trained, tmp_path):
    cli("report", trained(method="sarkar").folder, "--out", tmp_path / "page.html", "--figures", tmp_path)
    assert {file.name for file in tmp_path.iterdir()} == {"page.html", "top-images.png", "cooccurrence.png"}


def test_the_cache_can_be_shown_and_cleared(cli, tmp_path, monkeypatch):
    from antehoc.features.cache import Cache

    monkeypatch.setenv("ANTEHOC_CACHE", str(tmp_path))
    Cache().put("key", b"features")
    assert objects(cli("cache", "--json"))[0]["entries"] == 1
    assert objects(cli("cache", "--clear", "--json"))[0]["entries"] == 0


def test_bad_input_exits_with_2_and_a_message(cli, trained, creatures, tmp_path):
    run, image = trained().folder, next(creatures.rglob("*.png"))
    cases = {
        ("train", tmp_path / "missing", "--out", tmp_path / "run"): "does not exist",
        ("predict", tmp_path, image): "not a run",
        ("predict", run, tmp_path / "missing.png"): "does not exist",
        ("explain", run, image, "--set", "c1"): "CONCEPT=VALUE",
        ("explain", run, image, "--against", "unicorn"): "no class 'unicorn'",
        ("evaluate", run, "--omega", "3"): "from 0 to 1",
    }
    for arguments, message in cases.items():
        status, output, messages = cli(*arguments)
        assert (status, output) == (2, "") and message in messages
    assert not any(tmp_path.iterdir())


def test_ctrl_c_during_an_import_ends_quietly_whatever_the_library_makes_of_it(cli, monkeypatch):
    def importing():
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            raise ImportError("initialization failed") from None

    monkeypatch.setattr("antehoc.cli.main._run", importing)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert cli("train") == (130, "", "")
    finally:
        signal.signal(signal.SIGINT, handler)
