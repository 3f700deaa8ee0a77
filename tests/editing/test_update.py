import random
import shutil

import pandas as pd
import pytest
from PIL import Image

import antehoc
from antehoc import AntehocError
from antehoc.demo.creatures import draw_creature


def splits(model):
    dataset = model.run.dataset
    return {picture.key: split for picture, split in zip(dataset.pictures, dataset.splits, strict=True)}


@pytest.fixture(scope="module")
def reviewed(creatures, quick, tmp_path_factory):
    """Of three species, with splits that antehoc drew."""
    folder = tmp_path_factory.mktemp("update")
    for species in ("drazzle", "flimmet", "wuzzock"):
        shutil.copytree(creatures / "train" / species, folder / "old" / species)
    model = antehoc.train(folder / "old", **quick | {"size": 128})
    model = model.edit(ban=model.concepts[0].id)
    return model.edit(rename={model.concepts[0].id: "feelers"}, out=folder / "run")


@pytest.fixture(scope="module")
def new(reviewed, creatures):
    """A new class that sorts first, more of an old one, and a smaller copy of an old test image."""
    folder = reviewed.folder.parent / "new"
    shutil.copytree(creatures / "train" / "bramlet", folder / "bramlet")
    shutil.copytree(creatures / "test" / "drazzle", folder / "drazzle")
    test = reviewed.run.dataset.split("test")
    (folder / test.label(0)).mkdir(exist_ok=True)
    Image.open(test.pictures[0].source).save(folder / test.label(0) / "copy.jpg", quality=95)
    return folder


def test_an_update_keeps_the_review_and_the_splits_and_learns_the_new_class(cli, reviewed, new, tmp_path):
    status, output, messages = cli("update", reviewed.folder, new, "--out", tmp_path)
    updated = antehoc.load(tmp_path)
    assert status == 0 and "On the same 12 test images" in output and "copy.jpg is a copy" in messages
    assert updated.classes == ("bramlet", *reviewed.classes)
    assert splits(reviewed).items() < splits(updated).items()
    assert len(updated.run.dataset) == len(reviewed.run.dataset) + 32
    assert {(each.id, each.name) for each in reviewed.concepts} < {
        (each.id, each.name) for each in updated.concepts
    }
    assert updated.run.info.edits == reviewed.run.info.edits
    assert updated.net.focus.veil.directions.equal(reviewed.net.focus.veil.directions)
    assert not any(change.dropped for change in updated.changes)
    bramlet = next(change for change in updated.changes if change.name == "bramlet")
    assert bramlet.added and bramlet.accuracy_before is None and bramlet.accuracy_after >= 0.75
    assert updated.consequences.figures[0].before == reviewed.test_figures.accuracy


def test_data_that_repeats_the_old_images_corrects_their_labels_but_not_their_splits(reviewed):
    old = reviewed.run.dataset
    table = pd.DataFrame(
        {"image": [*old.files().values()], "label": [*map(old.label, range(len(old)))], "split": "train"}
    )
    with pytest.raises(AntehocError, match="no image or label"):
        reviewed.update(table)
    table.loc[0, "label"] = wrong = old.classes[old.labels[0] - 1]
    updated = reviewed.update(table)
    assert splits(updated) == splits(reviewed)
    assert updated.run.dataset.label(0) == wrong


def test_a_patients_new_images_follow_the_old_ones(creatures, quick, tmp_path):
    files = sorted((creatures / "train").glob("[bd]*/*"))
    table = pd.DataFrame({"image": files, "label": [file.parent.name for file in files]})
    model = antehoc.train(table.assign(patient=[f"p{row // 2}" for row in range(len(files))]), **quick)
    test, rng = model.run.dataset.split("test"), random.Random(0)
    images = [draw_creature(test.label(row), rng, 96).image for row in range(len(test))]
    more = pd.DataFrame(
        {"image": images, "label": [*map(test.label, range(len(test)))], "patient": test.metadata["patient"]}
    )
    assert model.update(more).test_figures.images == 2 * len(test)


def test_attributes_stay_and_may_be_unknown_for_the_new_images(trained):
    model, rng = trained(attributes=True), random.Random(0)
    updated = model.update(([draw_creature("drazzle", rng, 96).image for _ in range(4)], ["drazzle"] * 4))
    assert updated.concepts.ids == model.concepts.ids
    assert updated.test_figures.attribute_f1 == pytest.approx(model.test_figures.attribute_f1, abs=0.1)


def test_other_methods_say_that_they_cannot(trained, new):
    with pytest.raises(AntehocError, match="--method parts"):
        trained(method="cbm").update(new)
