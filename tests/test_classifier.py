import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from torch import nn

import antehoc
from antehoc import AntehocError
from antehoc.config import METHODS
from antehoc.system.tensors import from_bytes


@pytest.fixture(scope="module")
def files(creatures):
    return sorted((creatures / "test").rglob("*.png"))


@pytest.mark.parametrize("method", METHODS)
def test_every_method_learns_and_its_contributions_add_up(trained, files, method):
    model = antehoc.load(trained(method=method).folder, precision="fp32")
    assert model.test_figures.accuracy > 0.4
    for why, answer in zip(model.explain(files[::5]), model.predict(files[::5]), strict=True):
        contributions = [term.contribution for term in why.concepts]
        pixels = torch.from_numpy(why.pixels).permute(2, 0, 1)[None].to(model.net.reference.weight.device)
        logit = model.net(pixels).concept_logits[0, model.classes.index(why.label)].item()
        assert why.bias + sum(contributions) == pytest.approx(logit, abs=1e-3)
        assert contributions == sorted(contributions, reverse=True)
        assert (why.label, why.probability) == (answer.label, pytest.approx(answer.probability, abs=1e-4))


@pytest.mark.parametrize("method", METHODS)
def test_a_copied_run_gives_the_same_answers(trained, files, tmp_path, method):
    model = trained(method=method)
    copy = antehoc.load(shutil.copytree(model.folder, tmp_path / "copy"))
    assert copy.predict(files, activations=True) == model.predict(files, activations=True)
    assert copy.concepts == model.concepts


def test_the_heads_that_only_train_are_not_saved(trained):
    model = trained(method="sarkar", rotation=True, rotation_weight=5, epochs=100)
    assert {"reconstruction", "rotation"} <= model.run.history[-1].losses.keys()
    saved = {name.partition(".")[0] for name in from_bytes((model.folder / "model.safetensors").read_bytes())}
    assert saved == {"backbone", "standardise", "reference", "encoder", "classifier", "likeness"}


def test_paths_bytes_images_and_arrays_agree(trained, files):
    image = Image.open(files[0])
    answers = trained().predict([files[0], str(files[0]), files[0].read_bytes(), image, np.asarray(image)])
    np.testing.assert_allclose(answers.to_frame().probability, answers[0].probability, atol=1e-3)


def test_answers_and_metrics_ignore_the_batch_and_leave_the_weights_alone(trained, files):
    model = antehoc.load(trained().folder, precision="fp32", accelerator="cpu")
    weights = {name: value.clone() for name, value in model.net.state_dict().items()}
    together = [answer.probability for answer in model.predict(files)]
    assert [model.predict(file).probability for file in files] == pytest.approx(together, abs=1e-4)
    assert model.evaluate().accuracy == np.mean(
        [model.predict(file).label == file.parent.name for file in files]
    )
    assert all(torch.equal(value, weights[name]) for name, value in model.net.state_dict().items())


def test_a_bad_file_is_an_error_row_among_answers(trained, files, tmp_path):
    (tmp_path / "cut.png").write_bytes(files[0].read_bytes()[:200])
    first, cut, last = trained().predict([files[0], tmp_path / "cut.png", files[1]])
    assert first.label and last.label and cut.label is None
    assert "cut.png" in cut.error
    with pytest.raises(AntehocError, match=r"cut\.png"):
        trained().explain(tmp_path / "cut.png")


def test_peaks_are_in_pixels_of_the_original_image(trained, files):
    tall = Image.open(files[0]).resize((100, 600))
    original, as_seen = trained().explain([tall, tall.resize((64, 64), Image.Resampling.BICUBIC)])
    for term, seen in zip(original.concepts, as_seen.concepts, strict=True):
        assert term.peak == pytest.approx(np.multiply(seen.peak, (100 / 64, 600 / 64)), abs=1)


def test_an_intervention_moves_the_logits_by_exactly_the_weights(trained, files):
    why = trained().explain(files[0])
    top = why.concepts[0]
    changed = why.intervene({top.id: 0})
    lost = why.concept_logits - changed.concept_logits
    assert lost[why.classes.index(why.label)] == pytest.approx(top.contribution)
    with pytest.raises(AntehocError, match="no concept 'nonsense'"):
        why.intervene({"nonsense": 0})
    with pytest.raises(AntehocError, match="out of range"):
        why.intervene({top.id: float("nan")})


def test_the_values_of_an_attribute_add_up_to_1_whatever_is_set(trained, files):
    why = trained(attributes=True).explain(files[0])
    values = [place for place, concept in enumerate(why.known_concepts) if concept.id.startswith("head=")]
    for share in (0, 0.3, 1):
        activations = why.intervene({"head=horns": share}).activations
        assert activations[values].sum() == pytest.approx(1)
        assert np.delete(activations, values) == pytest.approx(np.delete(why.activations, values))
    with pytest.raises(AntehocError, match="add up to 1"):
        why.intervene({"head=horns": 1, "head=antennae": 1})


def test_against_explains_the_lead_over_another_class(trained, files):
    model = trained()
    rival = next(name for name in model.classes if name != model.predict(files[0]).label)
    why = model.explain(files[0], against=rival)
    lead = np.log(why.probability / why.probabilities[model.classes.index(rival)])
    assert why.bias + sum(term.contribution for term in why.concepts) == pytest.approx(lead)


def test_the_papers_method_says_when_its_concepts_disagree(trained, files):
    model = antehoc.load(trained(method="sarkar").folder)
    answer = model.predict(files[0]).label
    model.net.classifier.bias.data[model.classes.index(answer)] -= 100
    why = model.explain(files[0])
    assert why.label == answer != why.concept_label
    assert "disagree" in why.caveat


def test_a_test_folder_that_lacks_a_class_shifts_no_label(trained, creatures, tmp_path):
    model = trained()
    shutil.copytree(creatures / "test", tmp_path / "test", ignore=shutil.ignore_patterns(model.classes[0]))
    expected = dict(list(model.test_figures.class_accuracy.items())[1:])
    assert model.evaluate(tmp_path / "test").class_accuracy == expected
    (tmp_path / "test" / model.classes[1]).rename(tmp_path / "test" / "stranger")
    with pytest.raises(AntehocError, match="stranger"):
        model.evaluate(tmp_path / "test")


def test_a_training_photo_is_kept_out_of_the_test_figure(trained, creatures, tmp_path):
    shutil.copytree(creatures / "test", tmp_path / "test")
    photo = next((creatures / "train").rglob("*.png"))
    shutil.copy(photo, tmp_path / "test" / photo.parent.name / "again.png")
    figures = trained().evaluate(tmp_path / "test")
    assert figures.images == 40
    assert [note.kind for note in figures.notes] == ["leak"]


def test_learned_concepts_can_be_measured_against_attributes(trained, creatures):
    table = creatures / "attributes.csv"
    unsupervised = trained(method="sarkar")
    assert unsupervised.test_figures.explanation_error is None
    supervised = trained(method="sarkar", attributes=True, epochs=200).test_figures.explanation_error
    assert supervised < unsupervised.evaluate(table, attributes=table).explanation_error


def test_results_draw_themselves_in_a_notebook(trained, files):
    model = trained()
    assert model.explain(files[0])._repr_png_().startswith(b"\x89PNG")
    assert model.concepts._repr_png_().startswith(b"\x89PNG")
    assert "faithfulness" in model.test_figures._repr_html_()
    assert list(model.concepts.to_frame().id) == [concept.id for concept in model.concepts]
    assert isinstance(model.explain(files[0]).to_frame(), pd.DataFrame)


def test_a_run_on_a_users_module_loads_with_that_module(creatures, files, tmp_path):
    def module():
        return nn.Sequential(nn.Conv2d(3, 16, 8, stride=8), nn.ReLU())

    model = antehoc.train(creatures, tmp_path, backbone=module(), size=32, epochs=2)
    with pytest.raises(AntehocError, match="backbone=module"):
        antehoc.load(tmp_path)
    assert antehoc.load(tmp_path, backbone=module()).predict(files) == model.predict(files)


def test_without_its_images_a_run_still_reports_and_says_how_to_evaluate(
    creatures, quick, tmp_path, monkeypatch
):
    data = shutil.copytree(creatures, tmp_path / "data")
    accuracy = antehoc.train(data, tmp_path / "run", **quick).test_figures.accuracy
    moved = data.rename(tmp_path / "moved")
    monkeypatch.setenv("ANTEHOC_CACHE", str(tmp_path / "empty"))
    model = antehoc.load(tmp_path / "run")
    contents = model.report_contents()
    assert (contents.evaluation.accuracy, contents.cases) == (accuracy, ())
    with pytest.raises(AntehocError, match="give them as DATA"):
        model.evaluate()
    with pytest.raises(AntehocError, match="--data"):
        model.edit(ban=model.concepts[0].id)
    banned = model.concepts[0].id
    assert banned not in model.edit(ban=banned, data=moved).concepts.ids
    assert model.evaluate(moved).confusion == model.test_figures.confusion
