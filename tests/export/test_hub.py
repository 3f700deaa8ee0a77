import html
import shutil
from dataclasses import replace
from pathlib import Path
from unittest.mock import create_autospec

import huggingface_hub
import pytest

import antehoc
from antehoc import AntehocError, Classifier
from antehoc.data.notes import Note
from antehoc.export.model_card import model_card
from antehoc.storage.folder import OWN_FILES
from antehoc.system.files import to_json


@pytest.fixture(scope="module")
def published(trained, tmp_path_factory):
    return trained().save_pretrained(tmp_path_factory.mktemp("published"))


@pytest.fixture
def download(published, monkeypatch):
    def copy(repo_id, *, allow_patterns, local_dir, **_):
        local_dir.mkdir(parents=True, exist_ok=True)
        for name in allow_patterns if repo_id == "ada/birds" else ():
            shutil.copy(published / name, local_dir)

    mock = create_autospec(huggingface_hub.snapshot_download, side_effect=copy)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", mock)
    return mock


@pytest.fixture
def api(monkeypatch):
    mock = create_autospec(huggingface_hub.HfApi)
    monkeypatch.setattr(huggingface_hub, "HfApi", mock)
    mock.return_value.model_info.return_value.private = True
    mock.return_value.file_exists.return_value = False
    return mock.return_value


def uploaded(api):
    return {each.path_in_repo: each.path_or_fileobj for each in api.create_commit.call_args.args[1]}


def test_a_published_run_answers_and_evaluates_as_the_original(trained, published, creatures):
    copy = antehoc.load(published)
    assert {path.name for path in published.iterdir()} == {*OWN_FILES, "README.md"}
    assert copy.predict(creatures / "test") == trained().predict(creatures / "test")
    assert copy.evaluate(creatures).accuracy == trained().test_figures.accuracy


def test_no_file_holds_a_local_path(trained, creatures, tmp_path):
    model = trained()
    run, path = model.run, str(creatures / "x.png")
    notes = [Note("skipped", path, f"{path} is empty.")]
    concepts = [replace(c, examples=(replace(c.examples[0], image=path),)) for c in model.concepts]
    pictures = [replace(picture, name=str(picture.source)) for picture in run.dataset.pictures]
    run = replace(
        run,
        info=replace(run.info, concepts=tuple(concepts)),
        data=replace(run.dataset, pictures=tuple(pictures), notes=tuple(notes)),
        evaluation=to_json(replace(model.test_figures, notes=notes)),
    )
    for file in Classifier(run, model.predictor.extractor).save_pretrained(tmp_path).iterdir():
        assert str(creatures.parent).encode() not in file.read_bytes(), file.name
    assert run.info.source == str(creatures)


def test_the_card_has_front_matter_figures_classes_and_concepts(trained, published):
    info, model = huggingface_hub.ModelCard.load(published / "README.md"), trained()
    assert info.data.pipeline_tag == "image-classification"
    assert f"| Accuracy | {model.test_figures.accuracy:.1%} |" in info.text
    assert all(f"| {name} |" in info.text for name in (*model.classes, *(c.id for c in model.concepts)))


@pytest.mark.parametrize("name", ["<b>x</b>", "a|b", "[a](https://b.example)", "_a_ *b* `c`", "&lt; $$ {x}"])
def test_names_in_the_card_stay_text(trained, name):
    model = trained()
    info = replace(model.run.info, classes=(f"{name}\n",), concepts=(replace(model.concepts[0], name=name),))
    text = model_card(info, model.test_figures.to_dict(), "ada/birds")
    assert name not in text
    assert html.unescape(text).count(f"| {name} |") == 2


def test_control_characters_do_not_reach_the_card(trained):
    model, name = trained(), "a\x1b[2J\x00\x9b\u202e"
    info = replace(model.run.info, classes=(name,), concepts=(replace(model.concepts[0], name=name),))
    assert model_card(info, model.test_figures.to_dict(), "ada/birds").replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("backbone", "tune", "origin"),
    [
        ("resnet18", "frozen", ("timm/resnet18.a1_in1k", "apache-2.0", None)),
        ("convnextv2_atto.fcmae", "finetune", ("timm/convnextv2_atto.fcmae", "cc-by-nc-4.0", None)),
        ("mobilevit_s.cvnets_in1k", "frozen", ("timm/mobilevit_s.cvnets_in1k", "other", "cvnets-license")),
        ("resnet18", "scratch", (None, None, None)),
        ("own", "frozen", (None, None, None)),
    ],
)
def test_the_card_names_the_pretrained_weights_that_it_carries(trained, backbone, tune, origin):
    model = trained()
    info = replace(model.run.info, settings=replace(model.run.info.settings, backbone=backbone, tune=tune))
    data = huggingface_hub.ModelCard(model_card(info, model.test_figures.to_dict(), "ada/birds")).data
    assert (data.base_model, data.license, data.license_name) == origin


def test_only_an_untouched_card_is_replaced(trained, tmp_path):
    model, readme = trained(), tmp_path / "README.md"
    readme.write_text(model_card(model.run.info, model.test_figures.to_dict(), "old/name"))
    model.save_pretrained(tmp_path)
    assert "old/name" not in readme.read_text()
    for words in ("My notes", readme.read_text().replace("## Limits", "## Licence")):
        readme.write_text(words)
        model.save_pretrained(tmp_path, overwrite=True)
        assert readme.read_text() == words


def test_no_run_is_replaced_by_accident(trained, published):
    with pytest.raises(AntehocError, match="already holds a run"):
        trained().save_pretrained(published)
    with pytest.raises(AntehocError, match="forget where its images are"):
        trained().save_pretrained(trained().folder, overwrite=True)


@pytest.mark.parametrize(
    ("address", "revision"), [("hf://ada/birds", None), (Path("hf://ada/birds@refs/pr/1"), "refs/pr/1")]
)
def test_load_takes_a_hub_address(trained, download, address, revision):
    model = antehoc.load(address)
    assert model.run.info.id == trained().run.info.id and model.folder is None
    assert download.call_args.kwargs["revision"] == revision
    assert set(download.call_args.kwargs["allow_patterns"]) <= set(OWN_FILES)


@pytest.mark.parametrize(
    ("address", "message"),
    [("hf://birds", "user/repo"), ("hf://../birds", "user/repo"), ("hf://ada/poems", "holds no antehoc run")],
)
def test_a_wrong_address_is_explained(download, address, message):
    with pytest.raises(AntehocError, match=message):
        antehoc.load(address)


def test_failures_of_the_hub_are_plain_errors(trained, download, api):
    download.side_effect = api.create_repo.side_effect = ConnectionError("no route")
    with pytest.raises(AntehocError, match="cannot be downloaded: no route"):
        antehoc.load("hf://ada/birds")
    with pytest.raises(AntehocError, match="cannot be uploaded to ada/birds: no route"):
        trained().push_to_hub("ada/birds")


def test_push_uploads_the_published_files_privately(trained, published, api):
    trained().push_to_hub("ada/birds")
    files = uploaded(api)
    assert api.create_repo.call_args.kwargs["private"]
    assert b"hf://ada/birds" in files.pop("README.md")
    assert files == {name: (published / name).read_bytes() for name in OWN_FILES}


def test_push_to_a_public_repository_must_be_meant_and_spares_its_readme(trained, api, tmp_path):
    api.model_info.return_value.private, api.file_exists.return_value = False, True
    api.hf_hub_download.return_value = readme = tmp_path / "README.md"
    readme.write_text("My notes")
    with pytest.raises(AntehocError, match="is public"):
        trained().push_to_hub("ada/birds")
    api.create_commit.assert_not_called()
    trained().push_to_hub("ada/birds", private=False)
    assert set(uploaded(api)) == set(OWN_FILES)
