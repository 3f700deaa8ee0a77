import json
import os
import runpy
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from timm.models import VisionTransformer
from torch import nn

import antehoc
from antehoc import AntehocError, Classifier, ConceptNet
from antehoc.config import Hardware
from antehoc.data.dataset import Scale
from antehoc.data.images.decoding import decode
from antehoc.data.images.inputs import as_pictures
from antehoc.export import onnx as exporting
from antehoc.features.extractor import FeatureExtractor
from antehoc.features.subject import SubjectFinder
from antehoc.features.veil import Veil
from antehoc.system.workers import Workers
from antehoc.tasks import Task

onnxruntime = pytest.importorskip("onnxruntime")

BENCHMARK = Path(__file__).parents[2] / "benchmarks" / "onnx_agreement.py"
DOCS = Path(__file__).parents[2] / "docs" / "deployment.md"


def cnn():
    return nn.Sequential(nn.Conv2d(3, 12, 4, stride=4), nn.BatchNorm2d(12), nn.Tanh())


def vit():
    return VisionTransformer(32, 4, num_classes=0, embed_dim=12, depth=1, num_heads=2, reg_tokens=2)


@pytest.fixture
def tiny(trained):
    """A trained run's records around a small random network, which exports in a moment."""

    def make(body=cnn, **options):
        torch.manual_seed(0)
        run = trained().run
        net = ConceptNet(body(), len(run.info.classes), len(run.info.concepts), size=32, **options)
        return Classifier(
            replace(run, net=net),
            FeatureExtractor(net.backbone, Workers(Hardware(accelerator="cpu", precision="fp32"))),
        )

    return make


@pytest.fixture
def photos(creatures):
    return sorted((creatures / "test").glob("*/*"))[::6]


@pytest.mark.parametrize(
    ("body", "options"),
    [
        (vit, {"method": "parts", "attributes": (0, 0, 1)}),
        (cnn, {"method": "sarkar"}),
        (cnn, {"method": "cbm", "attributes": (0, 0, 1)}),
        (cnn, {"method": "senn", "frozen": True}),
        (cnn, {"method": "senn"}),
    ],
)
def test_the_file_explains_as_python_does(tiny, photos, tmp_path, capfd, body, options):
    model = tiny(body, **options)
    if options["method"] == "parts":
        focus = model.net.focus
        focus.finder, focus.veil = SubjectFinder(torch.randn(13)), Veil(torch.zeros(12), torch.ones(12))
        focus.veil.add(torch.eye(12)[:1], torch.tensor([0.5]))
        model.run.info = replace(model.run.info, subject="auto")
    reasons = model.explain(photos)
    model.net.train()
    before = {name: value.clone() for name, value in model.net.state_dict().items()}
    capfd.readouterr()

    path = model.export(tmp_path / "model.onnx")

    assert capfd.readouterr() == ("", "")
    assert list(tmp_path.iterdir()) == [path]
    assert str(Path(torch.__file__).parent).encode() not in path.read_bytes()
    assert model.net.training and model.net.reference.weight.requires_grad
    torch.testing.assert_close(dict(model.net.state_dict()), before, rtol=0, atol=0)
    session = onnxruntime.InferenceSession(path)
    about = {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
    assert about["size"] == 32 and "bicubic" in about["resize"]
    results = session.run(None, {"images": np.stack([why.pixels for why in reasons])})
    for why, *row in zip(reasons, *results, strict=True):
        found = dict(zip((output.name for output in session.get_outputs()), row, strict=True))
        for name in ("probabilities", "activations", "maps", "bias", "unfamiliar"):
            np.testing.assert_allclose(found[name], getattr(why, name), atol=1e-3, err_msg=name)
        terms = dict(zip(about["concept_ids"], found["contributions"], strict=True))
        assert terms == pytest.approx({term.id: term.contribution for term in why.concepts}, abs=1e-3)
        assert about["classes"][found["concept_answer"]] == why.concept_label
        if why.subject:
            assert found["subject_found"] == why.subject.found
            np.testing.assert_allclose(found["outline"], why.subject.heat, atol=1e-3)
    model.net.eval()
    assert_alike(antehoc.load_exported(path), model, [*photos, tmp_path / "missing.png"])


def assert_alike(exported, model, images):
    ours, theirs = (each.predict(images, activations=True, probabilities=True) for each in (exported, model))
    pd.testing.assert_frame_equal(ours.to_frame(), theirs.to_frame(), atol=1e-3)


WITHOUT_TORCH = """
import os, sys
from antehoc.cli.main import main
try:
    main()
finally:
    print("torch" in sys.modules, os.environ["ORT_DISABLE_TELEMETRY"])
"""


def test_the_file_predicts_without_pytorch_or_telemetry(tiny, photos, tmp_path):
    model = tiny()
    path = model.export(tmp_path / "model.onnx")
    plain = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    line = [sys.executable, "-c", WITHOUT_TORCH, "predict", path, photos[0], "--json"]
    answer, facts = subprocess.check_output(line, env=plain, text=True).splitlines()
    assert json.loads(answer) == pytest.approx(model.predict(photos[0]).to_dict(), abs=1e-3)
    assert facts == "False 1"
    with pytest.raises(AntehocError, match="does not exist"):
        antehoc.load_exported(path).predict(tmp_path / "missing.png")


def test_the_file_gives_several_labels(tiny, photos, tmp_path):
    model = tiny()
    model.run.info = replace(model.run.info, settings=replace(model.settings, several_labels=True))
    model.net.set_task(Task.of(model.classes, model.settings, both_sides=False))
    assert max(len(each.labels) for each in model.predict(photos)) > 1
    assert_alike(antehoc.load_exported(model.export(tmp_path / "model.onnx")), model, photos)


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "is not a file"), (b"", "damaged"), (b"ONNX?", "damaged")]
)
def test_a_bad_file_is_a_plain_error(tmp_path, capfd, content, cause):
    if content is not None:
        (tmp_path / "model.onnx").write_bytes(content)
    with pytest.raises(AntehocError, match=cause):
        antehoc.load_exported(tmp_path / "model.onnx")
    assert capfd.readouterr() == ("", "")


def test_the_documented_lines_agree_with_explain(trained, photos):
    model = antehoc.load(trained().folder, precision="fp32")
    explain = runpy.run_path(str(BENCHMARK))["documented_explain"](model)
    for why in model.explain(photos):
        label, terms = explain(why.image)
        assert label == why.label
        assert terms[0] == (pytest.approx(why.concepts[0].contribution, abs=0.02), why.concepts[0].name)


class Inconstant(nn.Conv2d):
    def forward(self, images):
        return super().forward(images) * (-1 if torch.onnx.is_in_onnx_export() else 1)


def test_a_mismatch_is_refused_and_the_old_file_stays(tiny, tmp_path):
    path = tmp_path / "model.onnx"
    old = tiny().export(path).read_bytes()
    with pytest.raises(AntehocError, match="ONNX Runtime and PyTorch differ"):
        tiny(lambda: Inconstant(3, 12, 4, stride=4)).export(path)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [old]


class Untraceable(nn.Conv2d):
    def forward(self, images):
        return super().forward(images if images.sum().item() > 0 else -images)


def test_a_backbone_that_cannot_be_traced_is_a_plain_error(tiny, tmp_path, capfd):
    with pytest.raises(AntehocError, match="cannot be put into one ONNX file"):
        tiny(lambda: Untraceable(3, 12, 4, stride=4)).export(tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())
    assert capfd.readouterr() == ("", "")


def test_another_kind_of_file_is_not_replaced(trained, tmp_path):
    with pytest.raises(AntehocError, match=r"ends in \.onnx"):
        trained().export(tmp_path / "photo.jpg")


@pytest.mark.parametrize("module", ["onnx", "onnxscript", "onnxruntime"])
def test_a_missing_extra_is_reported_before_any_work(monkeypatch, tmp_path, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(AntehocError, match=r"\[export\]"):
        exporting.export_onnx(None, tmp_path / "model.onnx")


def test_the_documented_code_applies_the_runs_scale(tiny, photos, tmp_path, monkeypatch):
    model = tiny(method="sarkar")
    model.run = replace(model.run, info=replace(model.run.info, pixel_scale=Scale(-500, 1500)))
    model.export(tmp_path / "model.onnx")
    monkeypatch.chdir(tmp_path)
    documented = {}
    exec(DOCS.read_text().split("```python")[1].split("```")[0], documented)
    deep = Image.fromarray(np.asarray(Image.open(photos[0]).convert("L"), np.int32) * 6 - 400)
    [picture] = as_pictures(deep, model.run.info.pixel_scale)
    np.testing.assert_array_equal(documented["eight_bit"](deep).convert("RGB"), decode(picture)[0])
    assert documented["explain"](deep)[0] == model.predict(deep).label
