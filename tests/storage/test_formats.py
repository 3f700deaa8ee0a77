"""Runs and reviews saved by a release must open in every later one. Never regenerate a fixture: add one."""

import json
from pathlib import Path

import pytest
from PIL import Image

import antehoc

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format-1"


@pytest.fixture(scope="module")
def model():
    return antehoc.load(FORMAT_1 / "run", accelerator="cpu", precision="fp32")


def test_a_run_of_format_1_gives_the_explanation_that_it_gave(model):
    expected = json.loads((FORMAT_1 / "explanation.json").read_text())
    why = model.explain(Image.open(FORMAT_1 / "image.png"))
    assert (why.label, why.logit) == (expected["label"], pytest.approx(expected["logit"], abs=1e-3))
    contributions = {term["id"]: term["contribution"] for term in expected["concepts"]}
    assert {term.id: term.contribution for term in why.concepts} == pytest.approx(contributions, abs=1e-3)


def test_it_opens_whole(model, tmp_path):
    assert {concept.kind for concept in model.concepts} == {"given", "discovered"}
    assert all(concept.examples for concept in model.concepts)
    assert len(model.net.encoder.banned) == 1 and model.run.history
    assert model.run.dataset.attributes.values.shape == (len(model.run.dataset), 3)
    assert "tail tip" in model.report(tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_review_of_format_1_still_applies(model):
    assert model.edit(review=FORMAT_1 / "review.json").concepts[0].name == "feelers"
