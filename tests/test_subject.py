"""Creatures whose habitat gives them away, with the default backbone."""

import json
import random

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import antehoc
from antehoc import AntehocError
from antehoc.demo.creatures import HOMES, draw_creature, write_creatures

SIZE, DRAWN = 168, 252


@pytest.fixture(scope="module")
def fooled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("habitats")
    write_creatures(folder / "data", train=14, test=5, size=DRAWN, at_home=True)
    return antehoc.train(folder / "data", folder / "run", size=SIZE)


@pytest.fixture(scope="module")
def cured(fooled):
    """By the review that the page saves when its button is pressed."""
    review = fooled.folder.parent / "review.json"
    review.write_text(json.dumps(json.loads((fooled.folder / "review.json").read_text()) | {"subject": True}))
    return antehoc.load(fooled.edit(review=review, out=fooled.folder.parent / "cured").folder)


def abroad(count):
    """Creatures in the next species' habitat, and their species."""
    rng, species = random.Random(5), [*HOMES] * count
    return [
        draw_creature(name, rng, DRAWN, HOMES[species[row - 1]]) for row, name in enumerate(species)
    ], species


def test_the_audit_finds_the_surroundings_and_offers_the_subject(fooled):
    first = fooled.test_figures.findings[0]
    assert (first.kind, first.cure) == ("background", ("--subject", "auto"))
    assert f"{first.effect:.0%}" in first.reason
    assert all(each.before.label != each.after.label for each in fooled.report_contents().exhibits[0][:2])


def test_the_subject_ends_the_habitats_hold(fooled, cured):
    creatures, species = abroad(4)
    data = [each.image for each in creatures], species
    before, after = (model.evaluate(data).accuracy for model in (fooled, cured))
    assert after >= 0.9 and after > before
    assert not cured.test_figures.findings


def test_outline_and_peaks_are_on_the_creature_in_the_images_own_pixels(cured):
    for creature in abroad(1)[0]:
        why = cured.explain(creature.image.resize((2 * DRAWN, DRAWN)))
        parts = np.array([*creature.parts.values()]) * (2, 1)
        outline = np.concatenate(why.to_dict()["subject"]["outline"])
        assert why.subject.found and (np.ptp(outline, axis=0) < (1.5 * DRAWN, 0.75 * DRAWN)).all()
        for point in (parts.mean(0), why.concepts[0].peak):
            assert (outline.min(0) - 10 < point).all() and (point < outline.max(0) + 10).all()


def test_it_says_when_there_is_no_subject(cured, cli, tmp_path):
    Image.new("RGB", (200, 150), "skyblue").save(tmp_path / "sky.png")
    why = cured.explain(tmp_path / "sky.png")
    assert not why.subject.found and why.unfamiliar and "No subject" in why.caveat
    why.plot(tmp_path / "why.png")
    assert (
        json.loads(cli("predict", cured.folder, tmp_path / "sky.png", "--json")[1])["subject_found"] is False
    )


def test_a_published_copy_keeps_the_subject(cured, tmp_path):
    image = abroad(1)[0][0].image
    assert (
        antehoc.load(cured.save_pretrained(tmp_path)).explain(image).to_dict()
        == cured.explain(image).to_dict()
    )


def test_boxes_teach_the_subject(fooled, cured):
    files = [*fooled.run.dataset.split("train").files().values()][:10]
    corners = [np.concatenate(why.subject.outline) for why in cured.explain(files)]
    rows = [
        (file, *points.min(0), *np.ptp(points, axis=0)) for file, points in zip(files, corners, strict=True)
    ]
    boxes = pd.DataFrame(rows, columns=["image", "x", "y", "width", "height"])
    model = antehoc.train(fooled.run.info.source, subject=boxes, size=SIZE)
    assert model.run.info.subject == "boxes" and model.test_figures.accuracy >= 0.9


def test_a_subject_is_refused_where_it_cannot_work(trained, creatures, quick):
    with pytest.raises(AntehocError, match="larger --size"):
        trained().edit(subject="auto")
    with pytest.raises(AntehocError, match="frozen backbone"):
        antehoc.train(creatures, subject="auto", tune="finetune", **quick)
    with pytest.raises(AntehocError, match="Train it again"):
        trained(method="sarkar").edit(subject="auto")
