"""Runs and reviews saved by a release must open in every later one. Never regenerate a fixture: add one."""

import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

import antehoc
from antehoc.config import DEFAULT_BACKBONE
from antehoc.features.timm_models import create_body
from antehoc.storage.run_info import RUN_FORMAT
from antehoc.system.tensors import checksum, from_bytes, to_bytes

FIXTURES = Path(__file__).parents[1] / "fixtures"
FORMAT_1 = FIXTURES / "format-1"


def load(run):
    return antehoc.load(run, accelerator="cpu", precision="fp32")


def assert_explains_as_it_did(model, fixture):
    expected = json.loads((fixture / "explanation.json").read_text())
    why = model.explain(Image.open(fixture / "image.png"))
    assert (why.label, why.logit) == (expected["label"], pytest.approx(expected["logit"], abs=1e-3))
    for term, old in zip(why.concepts, expected["concepts"], strict=True):
        assert (term.id, term.name) == (old["id"], old["name"])
        assert term.contribution == pytest.approx(old["contribution"], abs=1e-3)
        assert term.peak == pytest.approx(old["peak"], abs=0.2)


@pytest.fixture(scope="module")
def model():
    return load(FORMAT_1 / "run")


def test_a_run_of_format_1_explains_as_it_did_also_once_it_is_saved_again(model, tmp_path):
    assert_explains_as_it_did(model, FORMAT_1)
    load(FORMAT_1 / "run").save(tmp_path)
    assert json.loads((tmp_path / "run.json").read_text())["format"] == RUN_FORMAT
    assert_explains_as_it_did(load(tmp_path), FORMAT_1)


def test_a_run_of_format_1_with_the_default_backbone_a_ban_and_a_name_explains_as_it_did(tmp_path):
    """The fixture leaves out the backbone's 86 MB, which are the published weights."""
    fixture = FIXTURES / "format-1-default-backbone"
    run = shutil.copytree(fixture / "run", tmp_path / "run")
    info = json.loads((run / "run.json").read_text())
    body = create_body(DEFAULT_BACKBONE, info["settings"]["size"], pretrained=True, trainable=False)
    heads = from_bytes((fixture / "heads.safetensors").read_bytes())
    weights = to_bytes(heads | body.state_dict(prefix="backbone.body."))
    (run / "model.safetensors").write_bytes(weights)
    info["checksums"]["model.safetensors"] = checksum(weights)
    (run / "run.json").write_text(json.dumps(info))
    model = load(run)
    assert len(model.net.focus.veil.directions) and len(model.net.encoder.traces)
    assert_explains_as_it_did(model, fixture)


def test_a_run_of_format_2_with_tiles_a_scale_and_a_normal_class_explains_as_it_did():
    model = load(FIXTURES / "format-2" / "run")
    assert_explains_as_it_did(model, FIXTURES / "format-2")
    info = model.run.info
    assert (info.tiles, info.settings.normal, info.pixel_scale.white) == ((1, 2), "good", 4095)
    assert model.consequences.removed and model.net.focus.veil.looks_again
    assert model.concepts.find("spot").kind == "taught" and set(model.run.dataset.metadata) == {"line"}
    assert info.constants and all(
        concept.signature.startswith(info.feature_space) for concept in info.concepts
    )


def test_a_run_of_format_2_with_a_subject_explains_as_it_did():
    assert_explains_as_it_did(load(FIXTURES / "format-2-subject" / "run"), FIXTURES / "format-2-subject")


def test_swapped_classes_are_noticed_in_format_1_too(tmp_path):
    run = shutil.copytree(FORMAT_1 / "run", tmp_path / "run")
    info = json.loads((run / "run.json").read_text())
    (run / "run.json").write_text(json.dumps(info | {"classes": info["classes"][::-1]}))
    with pytest.raises(antehoc.AntehocError, match="damaged"):
        load(run)


def test_it_opens_whole(model, tmp_path):
    assert {concept.kind for concept in model.concepts} == {"given", "discovered"}
    assert all(concept.examples for concept in model.concepts)
    assert len(model.net.focus.veil.directions) == 1 and model.run.history
    assert model.run.dataset.attributes.values.shape == (len(model.run.dataset), 3)
    assert "tail tip" in model.report(tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_review_of_format_1_still_applies(model):
    assert model.edit(review=FORMAT_1 / "review.json").concepts[0].name == "feelers"
