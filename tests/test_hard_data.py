"""A rare class, and faint defects on long strips, with the default settings."""

import json
import random

import numpy as np
import pytest
from PIL import Image, ImageDraw

import antehoc
from antehoc import AntehocError
from antehoc.demo.creatures import draw_creature

WIDTH, HEIGHT = 768, 192


def strip(rng, spoiled):
    """A piece of cloth, and where its hole is."""
    y, x = np.indices((HEIGHT, WIDTH)) + rng.uniform(0, 9)
    weave = rng.uniform(110, 150) + 25 * np.sin(x / 1.5) * np.sin(y / 1.5) + rng.normal(0, 6, x.shape)
    blotches = Image.fromarray(rng.normal(0, 14, (HEIGHT // 8, WIDTH // 8)).astype(np.float32))
    weave += np.asarray(blotches.resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC))
    image, hole = (
        Image.fromarray(weave.clip(0, 255).astype(np.uint8)),
        rng.uniform((30, 30), (WIDTH - 30, HEIGHT - 30)),
    )
    if spoiled:
        ImageDraw.Draw(image).ellipse((*(hole - 8), *(hole + 8)), 10)
    return image, hole


@pytest.fixture(scope="module")
def cloth(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("cloth"), np.random.default_rng(0)
    for number, name in enumerate(["OK", "OK", "hole"] * 8):
        (folder / "data" / name).mkdir(parents=True, exist_ok=True)
        strip(rng, name == "hole")[0].save(folder / "data" / name / f"{number}.png")
    antehoc.train(folder / "data", folder / "run")
    return antehoc.load(folder / "run", precision="fp32")


def test_a_strip_keeps_its_shape_and_the_evidence_peaks_in_the_defects_tile(cloth):
    assert cloth.run.info.tiles == (1, 4)
    rng = np.random.default_rng(1)
    for image, hole in (strip(rng, True) for _ in range(3)):
        why = cloth.explain(image)
        assert (why.label, why.against, why.shortfall) == ("hole", "OK", None)
        assert why.maps.shape[1:] == (16, 64)
        assert why.concepts[0].peak[0] // HEIGHT in {(hole[0] - 8) // HEIGHT, (hole[0] + 8) // HEIGHT}


def test_the_normal_class_has_no_concepts_and_shows_how_far_the_evidence_fell_short(cloth):
    weights = dict(zip(cloth.classes, cloth.net.classifier.shared_weights(), strict=True))
    assert cloth.settings.normal == "OK" and not weights["OK"].any() and weights["hole"].any()
    why = cloth.explain(strip(np.random.default_rng(2), False)[0])
    assert (why.label, why.against, why.unfamiliar) == ("OK", "hole", False)
    assert why.concepts and all(term.weight < 0 for term in why.concepts)
    assert why.shortfall == pytest.approx(np.log(why.probability / (1 - why.probability)), abs=1e-4)
    flipped = why.intervene({term.id: 1 for term in why.concepts})
    assert (flipped.label, flipped.against) == ("hole", "OK")


def test_the_onnx_file_takes_strips_and_explains_both_sides(cloth, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    session = onnxruntime.InferenceSession(cloth.export(tmp_path / "cloth.onnx"))
    about = {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
    assert (about["width"], about["height"], about["normal"]) == (896, 224, "OK")
    rng = np.random.default_rng(3)
    for why in cloth.explain([strip(rng, spoiled)[0] for spoiled in (False, True)]):
        (terms,), (bias,), (maps,) = session.run(
            ["contributions", "bias", "maps"], {"images": why.pixels[None]}
        )
        assert terms.sum() + bias == pytest.approx(why.logit, abs=0.02)
        np.testing.assert_allclose(maps, why.maps, atol=0.01)


def test_an_edit_keeps_the_tiles_and_the_normal_class(cloth):
    edited = cloth.edit(ban=cloth.concepts[-1].id)
    weights = dict(zip(edited.classes, edited.net.classifier.shared_weights(), strict=True))
    assert edited.run.info.tiles == (1, 4) and not weights["OK"].any() and weights["hole"].any()


def test_the_normal_class_can_be_named_or_declined(creatures, quick):
    named = antehoc.train(creatures, normal="snorple", **quick)
    has_concepts = named.net.classifier.shared_weights().any(1).tolist()
    assert has_concepts == [name != "snorple" for name in named.classes]
    files = sorted((creatures / "test").glob("[bd]*/*"))
    declined = antehoc.train((files, ["good"] * 8 + ["bad"] * 8), normal="", **quick)
    assert declined.net.classifier.shared_weights().any(1).all()
    assert {np.sign(term.weight) for term in declined.explain(files[0]).concepts} == {-1, 1}
    with pytest.raises(AntehocError, match="Did you mean 'snorple'"):
        antehoc.train(creatures, normal="snorpel", **quick)


def test_a_rare_class_is_found_and_leads_the_figures(cli, tmp_path):
    rng = random.Random(0)
    for split, species, count in [
        ("train", "bramlet", 150),
        ("train", "drazzle", 5),
        ("test", "bramlet", 20),
        ("test", "drazzle", 10),
    ]:
        (tmp_path / "data" / split / species).mkdir(parents=True)
        for number in range(count):
            draw_creature(species, rng, 96).image.save(tmp_path / "data" / split / species / f"{number}.png")
    status, output, _ = cli(
        "train", tmp_path / "data", "--out", tmp_path / "run", "--backbone", "resnet18.a1_in1k", "--size", 128
    )
    figures = antehoc.load(tmp_path / "run").test_figures
    assert status == 0 and figures.class_accuracy["drazzle"] >= 0.7
    assert min(figures.balanced_accuracy, figures.reference_balanced_accuracy) >= 0.8
    names = [line.rsplit("  ", 1)[0].strip() for line in output.splitlines()[:6]]
    assert names == [
        "images",
        "balanced accuracy",
        "reference balanced accuracy",
        "lead over the reference",
        "weakest class",
        "accuracy",
    ]
