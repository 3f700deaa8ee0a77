"""No output replaces what it did not write."""

import json
import shutil

import pytest
from PIL import Image

import antehoc
from antehoc import AntehocError, api
from antehoc.concepts.naming import suggestions


@pytest.fixture
def run(trained, tmp_path):
    return shutil.copytree(trained().folder, tmp_path / "run")


@pytest.fixture
def photos(creatures):
    return sorted((creatures / "test").rglob("*.png"))


@pytest.fixture
def no_suggestions(monkeypatch):
    monkeypatch.setattr(suggestions, "suggest_names", lambda _, __, concepts, words: tuple(concepts))


def content(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def save_a_review(run):
    review = json.loads((run / "review.json").read_text()) | {"concepts": [{"id": "c1", "name": "stem"}]}
    (run / "review.json").write_text(json.dumps(review))
    return (run / "review.json").read_bytes()


def test_no_command_replaces_a_file_of_another_kind_or_a_part_of_a_run(
    cli, run, trained, photos, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(trained(method="sarkar").folder, "other")
    for name in ("photo.png", "top-images.png", "photo.onnx"):
        shutil.copy(photos[0], name)
    (tmp_path / "labels.csv").write_text("image,label\na.png,cat\n")
    (tmp_path / "index.html").write_text("<!doctype html><p>mine")
    before = content(tmp_path)
    for name in ("photo.png", "labels.csv", "index.html", "run/run.json", "other/report.html", "."):
        for line in (("predict", run, photos[1], "--csv"), ("explain", run, photos[1], "--csv")):
            assert cli(*line, name)[0] == 2, (line, name)
        assert cli("report", run, "--out", name)[0] == 2, name
    assert "would be lost" in cli("export", run, "photo.onnx")[2]
    with pytest.raises(AntehocError, match="would be lost"):
        trained().figures(".")
    with pytest.raises(AntehocError, match="would be lost"):
        trained().explain("photo.png").plot("photo.png")
    assert content(tmp_path) == before


def test_a_command_replaces_its_own_earlier_output(cli, run, photos, tmp_path):
    table, page = tmp_path / "answers.csv", tmp_path / "page.html"
    for _ in range(2):
        assert cli("predict", run, photos[0], "--csv", table, "--activations")[0] == 0
        assert cli("explain", run, photos[0], "--csv", table)[0] == 0
        assert cli("report", run, "--out", page, "--figures", tmp_path)[0] == 0
        assert cli("report", run)[0] == 0
    table.write_bytes(table.read_bytes().replace(b"\r\n", b",checked by\r\n", 1))
    assert "would be lost" in cli("predict", run, photos[0], "--csv", table)[2]


def test_a_file_that_appears_during_the_work_is_kept(trained, tmp_path, monkeypatch):
    page = tmp_path / "page.html"
    monkeypatch.setattr("antehoc.review.page.render", lambda _: page.write_text("mine") and b"ours")
    with pytest.raises(AntehocError, match="would be lost"):
        trained().report(page)
    assert page.read_text() == "mine"


def test_a_plot_replaces_only_that_of_the_same_image_and_takes_any_name(cli, run, photos, tmp_path):
    name = "x" * 250 + ".png"
    for number in (0, 1, 0):
        image = shutil.copy(photos[number], tmp_path / name)
        assert cli("explain", run, image, "--plot", tmp_path / "why")[0] == 0
    plots = list((tmp_path / "why").iterdir())
    assert len({Image.open(plot).info["Source"] for plot in plots}) == len(plots) == 2


def test_another_tools_run_is_not_ours_to_overwrite(creatures, trained, tmp_path):
    (tmp_path / "run.json").write_text('{"format": 1, "packages": {"antehoc": "0.1"}}')
    (tmp_path / "model.safetensors").write_text("theirs")
    for overwrite in (False, True):
        with pytest.raises(AntehocError, match="not an antehoc run"):
            antehoc.train(creatures, tmp_path, overwrite=overwrite)
        with pytest.raises(AntehocError, match="not an antehoc run"):
            trained().save(tmp_path, overwrite=overwrite)


@pytest.mark.parametrize("resume", [False, True])
def test_a_run_that_is_finished_while_the_data_is_read_stays(
    creatures, quick, trained, tmp_path, monkeypatch, resume
):
    faster = trained(method="sarkar")
    monkeypatch.setattr(api, "log_notes", lambda _: shutil.copytree(faster.folder, tmp_path / "k"))
    with pytest.raises(AntehocError, match="--overwrite"):
        antehoc.train(creatures, tmp_path / "k", resume=resume, **quick)
    assert antehoc.load(tmp_path / "k").run.info.id == faster.run.info.id


@pytest.mark.usefixtures("no_suggestions")
def test_a_model_never_writes_itself_back_over_a_newer_run(run, trained):
    stale = antehoc.load(run)
    shutil.copytree(trained(method="sarkar").folder, run, dirs_exist_ok=True)
    before = content(run)
    for write in (stale.name, stale.report):
        with pytest.raises(AntehocError, match="another run"):
            write()
    assert content(run) == before


@pytest.mark.usefixtures("no_suggestions")
def test_a_review_saved_into_the_run_is_never_lost(run, trained):
    review = save_a_review(run)
    antehoc.load(run).name()
    assert (run / "review.json").read_bytes() == review
    for _ in range(2):
        antehoc.load(trained(method="sarkar").folder).save(run, overwrite=True)
    assert [file.read_bytes() for file in run.glob("review-*")] == [review]


def test_the_demo_leaves_a_folder_of_other_creatures_alone(cli, tmp_path):
    (tmp_path / "creatures").mkdir()
    status, _, message = cli("demo", "--out", tmp_path, "--overwrite")
    assert status == 2 and "creatures exists" in message
