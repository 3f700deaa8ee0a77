import random

import numpy as np
import pytest

import antehoc
from antehoc import AntehocError
from antehoc.demo.creatures import draw_creature
from antehoc.features.geometry import peak_positions

SIZE = 224


@pytest.fixture(scope="module")
def model(trained):
    return trained(size=SIZE, per_class=2)


@pytest.fixture(scope="module")
def boxes(tmp_path_factory):
    folder, rng, rows = tmp_path_factory.mktemp("boxes"), random.Random(0), ["image,x,y,width,height"]
    for number, species in enumerate(["drazzle", "snorple"] * 4):
        creature = draw_creature(species, rng, 96)
        creature.image.save(folder / f"{number}.png")
        x, y = creature.parts["curled_tail"]
        rows.append(f"{number}.png,{max(x - 9, 0):.0f},{y - 9:.0f},16,18")
    (folder / "tail=1.csv").write_text("\n".join(rows))
    return folder / "tail=1.csv"


@pytest.fixture(scope="module")
def taught(model, boxes, tmp_path_factory):
    return antehoc.load(model.edit(teach={"tail": boxes}, out=tmp_path_factory.mktemp("taught")).folder)


def test_a_taught_concept_peaks_on_its_thing_in_new_images_and_is_weak_without_it(taught):
    rng, place = random.Random(1), taught.concepts.position("tail")
    with_it, without = (
        [draw_creature(name, rng, 96) for name in names * 5]
        for names in (["drazzle", "snorple"], ["bramlet", "wuzzock"])
    )
    whys = taught.explain([each.image for each in with_it])
    peaks = 96 * peak_positions(np.stack([why.maps[place] for why in whys]))
    assert np.mean(np.hypot(*(peaks - [each.parts["curled_tail"] for each in with_it]).T) < 18) >= 0.8
    absent = [why.activations[place] for why in taught.explain([each.image for each in without])]
    assert np.mean(absent) < 0.5 * np.mean([why.activations[place] for why in whys])


def test_classes_pick_it_and_keep_their_other_concepts(taught):
    tail = taught.concepts.find("tail")
    assert tail.kind == "taught" and tail.examples
    assert {change.name for change in taught.changes if change.added == (tail.id,)} >= {"drazzle", "snorple"}
    assert not any(change.dropped for change in taught.changes)


def test_it_outlasts_other_edits_and_can_be_banned(taught):
    edited = taught.edit(forbid={"tail": list(taught.classes[:2]), taught.concepts[0].id: taught.classes})
    before, after = (
        each.net.encoder.unit_directions()[each.concepts.position("tail")] for each in (taught, edited)
    )
    assert (before @ after).item() == pytest.approx(1)
    assert not edited.edit(ban="tail").concepts.of_kind("taught")


def test_a_test_image_that_teaches_leaves_the_test(cli, trained, creatures, tmp_path):
    (tmp_path / "a=b.csv").write_text("image,x,y,width,height\ntest/drazzle/drazzle_000.png,0,0,40,40")
    status, output, messages = cli(
        "edit", trained().folder, "--teach", f"sky=blue={tmp_path / 'a=b.csv'}", "--out", tmp_path / "run"
    )
    edited = antehoc.load(tmp_path / "run")
    assert status == 0 and "(sky=blue)" in output and "left out of test" in messages
    assert edited.test_figures.images == edited.consequences.images == trained().test_figures.images - 1


def test_a_name_must_be_new(taught, boxes):
    for name, message in (("tail", "already"), (" ", "needs a name")):
        with pytest.raises(AntehocError, match=message):
            taught.edit(teach={name: boxes})
