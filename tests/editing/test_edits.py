import json
import random
import shutil
from dataclasses import replace

import numpy as np
import pytest

import antehoc
from antehoc import AntehocError
from antehoc.demo.creatures import SPECIES, draw_creature, stamp, write_creatures
from antehoc.editing.names import without_stale_names
from antehoc.methods.interface import Revision

OPTIONS = {"backbone": "resnet18.a1_in1k", "size": 224}


def stamps(model):
    return [finding for finding in model.test_figures.findings if finding.kind == "stamp"]


def content(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.fixture(scope="module")
def fooled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stamped")
    write_creatures(folder / "data", train=30, test=6, stamped={"flimmet": 0.95})
    return antehoc.train(folder / "data", folder / "run", **OPTIONS)


@pytest.fixture(scope="module")
def cured(fooled, tmp_path_factory):
    kept = fooled.concepts[
        fooled.net.classifier.shared_weights()[fooled.classes.index("bramlet")].argmax()
    ].id
    return fooled.edit(
        ban=stamps(fooled)[0].concepts[0], rename={kept: "ears"}, out=tmp_path_factory.mktemp("cured")
    )


def test_a_planted_stamp_is_the_first_finding_and_clean_data_has_none(fooled, trained):
    first = fooled.test_figures.findings[0]
    assert (first.kind, first.classes) == ("stamp", ("flimmet",))
    assert not stamps(trained(size=128))


def test_one_ban_removes_the_stamp_and_its_hold_on_the_answers(fooled, cured):
    rng = random.Random(3)
    labels = [species for species in SPECIES if species != "flimmet" for _ in range(10)]
    images = [stamp(draw_creature(species, rng).image, rng) for species in labels]

    def taken_for_flimmets(model):
        return np.mean([why.probabilities[model.classes.index("flimmet")] for why in model.explain(images)])

    assert taken_for_flimmets(cured) < 0.4 * taken_for_flimmets(fooled)
    assert not stamps(cured)
    assert not {concept.id for concept in cured.concepts} & set(stamps(fooled)[0].concepts)
    assert any(change.name == "flimmet" and change.added for change in cured.changes)


def test_concepts_that_stay_keep_their_ids_and_new_ones_get_unused_ids(fooled, cured):
    old = dict(zip((each.id for each in fooled.concepts), fooled.net.encoder.anchors.tolist(), strict=True))
    for concept, anchor in zip(cured.concepts, cured.net.encoder.anchors.tolist(), strict=True):
        if concept.name is None:
            assert anchor == old[concept.id] if concept.id in old else int(concept.id[1:]) > len(old)
    again = antehoc.load(cured.folder)
    assert "ears" in [concept.name for concept in again.concepts]
    assert sum(each.ban for each in again.run.info.edits) >= 1


def direction(model, key):
    return model.net.encoder.unit_directions()[model.concepts.position(key)].tolist()


def test_a_refit_does_not_move_a_named_concept(fooled, cured):
    assert direction(cured, "ears") == pytest.approx(
        direction(fooled, cured.concepts.find("ears").id), abs=1e-5
    )


def test_a_name_leaves_a_concept_that_has_become_something_else(fooled, cured):
    ears, mark = cured.concepts.find("ears"), fooled.concepts.find(stamps(fooled)[0].concepts[0])
    concepts = tuple(
        replace(each, signature=mark.signature) if each == ears else each for each in cured.concepts
    )
    old, ban = cured.run.info, Revision(cured.run.info.edits)
    assert without_stale_names(old, old, cured.net, ban) == old
    new = without_stale_names(old, replace(old, concepts=concepts), cured.net, ban)
    assert not any(each.name for each in (*new.concepts, *new.edits))


def test_an_edits_consequences_are_what_the_two_models_answer_and_are_saved(cli, trained, tmp_path):
    model = trained()
    bans = [word for concept in model.concepts[:4] for word in ("--ban", concept.id)]
    status, output, _ = cli("edit", model.folder, *bans, "--out", tmp_path)
    edited, test = antehoc.load(tmp_path), model.run.dataset.split("test")
    found = edited.consequences
    before, after = (
        [each.label for each in one.predict([*test.files().values()])] for one in (model, edited)
    )
    changed = {
        each.name: pair
        for each, *pair in zip(test.pictures, before, after, strict=True)
        if pair[0] != pair[1]
    }
    assert changed and {each.image: [each.before, each.after] for each in found.answers} == changed
    is_harm = [each.before == each.truth for each in found.answers]
    assert is_harm == sorted(is_harm, reverse=True) and all(each.picture for each in found.answers)
    assert (found.figures[0].before, found.figures[0].after) == (
        model.test_figures.accuracy,
        edited.test_figures.accuracy,
    )
    assert {each.id for each in found.removed} == set(model.concepts.ids) - set(edited.concepts.ids)
    assert set(found.added) == set(edited.concepts.ids) - set(model.concepts.ids)
    assert status == 0 and f"{len(changed)} answers changed: {sum(is_harm)} are now wrong" in output
    assert edited.edit(rename={edited.concepts[0].id: "x"}).consequences == found
    assert antehoc.load(edited.save_pretrained(tmp_path / "public")).consequences is None


def test_a_review_carries_bans_and_names_to_a_new_training(cured, tmp_path):
    write_creatures(tmp_path, train=30, test=6, seed=7, stamped={"wuzzock": 0.95})
    model = antehoc.train(tmp_path, review=cured.folder / "review.json", **OPTIONS)
    assert not stamps(model)
    assert [concept.name for concept in model.concepts].count("ears") == 1


def test_an_edit_leaves_the_old_run_untouched(trained, tmp_path):
    model = trained()
    files, weights = content(model.folder), model.net.classifier.shared_weights().clone()
    model.edit(ban=model.concepts[0].id, out=tmp_path)
    assert content(model.folder) == files
    assert model.net.classifier.shared_weights().equal(weights)
    with pytest.raises(AntehocError, match="untouched"):
        model.edit(ban=model.concepts[0].id, out=model.folder, overwrite=True)


def test_a_forbidden_concept_leaves_only_that_class(trained):
    model = trained(attributes=True)
    place = int(model.net.classifier.allowed.sum(0).argmax())
    first, *others = model.net.classifier.allowed[:, place].nonzero()[:, 0].tolist()
    edited = model.edit(forbid={model.concepts[place].id: model.classes[first]})
    assert edited.net.classifier.shared_weights()[first, place] == 0
    assert others and edited.net.classifier.shared_weights()[others, place].all()


def test_a_bottleneck_can_ban_an_attribute(trained):
    model = trained(method="cbm")
    assert (
        not model.edit(ban="wings").net.classifier.shared_weights()[:, model.concepts.position("wings")].any()
    )


def test_renaming_changes_no_answer_and_works_for_every_method(trained, creatures):
    model = trained(method="sarkar")
    renamed = model.edit(rename={"c2": "<b>spots</b>"})
    why = renamed.explain(next(creatures.rglob("*.png")))
    assert why.intervene({"<b>spots</b>": 1}).activations[1] == 1
    assert renamed.evaluate() == model.evaluate()


def test_edits_that_cannot_be_done_say_why_and_write_nothing(trained, tmp_path):
    review = tmp_path / "review.json"
    review.write_text(json.dumps({"run": "other", "backbone": "x", "concepts": [{"id": "c1", "ban": True}]}))
    cases = [
        (trained(), {"ban": "c999"}, "no concept 'c999'"),
        (trained(), {"forbid": {"c1": "unicorn"}}, "no class 'unicorn'"),
        (trained(), {"review": review}, "another run"),
        (trained(), {}, "nothing to change"),
        (trained(method="sarkar"), {"ban": "c1"}, "reference head"),
    ]
    for model, edit, message in cases:
        with pytest.raises(AntehocError, match=message):
            model.edit(**edit, out=tmp_path / "new")
    assert not (tmp_path / "new").exists()


def review_file(path, model, *corrections):
    """As the page saves it: the applied edits, then the new ones."""
    review = json.loads(model.run.files()["review.json"])
    review["concepts"] += corrections
    path.write_text(json.dumps(review))
    return path


def test_an_earlier_runs_review_never_brings_an_old_name_back(trained, tmp_path):
    first = trained().edit(rename={"c1": "old"})
    second = first.edit(rename={"c1": "new"})
    edited = second.edit(review=review_file(tmp_path / "r.json", first, {"id": "c2", "name": "other"}))
    assert [concept.name for concept in edited.concepts[:2]] == ["new", "other"]


def test_an_earlier_runs_review_renames_what_has_not_been_renamed_since(trained, tmp_path):
    first = trained().edit(rename={"c1": "old"})
    second = first.edit(rename={"c2": "other"})
    edited = second.edit(review=review_file(tmp_path / "r.json", first, {"id": "c1", "name": "new"}))
    assert edited.concepts[0].name == "new"


def test_a_review_is_refused_where_its_signatures_mean_nothing(trained, creatures, quick, tmp_path):
    learned = trained(tune="finetune", epochs=1, size=56).edit(rename={"c1": "ears"})
    with pytest.raises(AntehocError, match="very weights"):
        antehoc.train(creatures, review=review_file(tmp_path / "r.json", learned), **quick)
    frozen = review_file(tmp_path / "r.json", trained().edit(rename={"c1": "ears"}))
    with pytest.raises(AntehocError, match="not trained from scratch"):
        antehoc.train(creatures, review=frozen, tune="scratch", **quick)


def test_deleted_images_are_left_out_and_replaced_ones_refused(creatures, quick, tmp_path):
    data = shutil.copytree(creatures, tmp_path / "data")
    model = antehoc.train(data, tmp_path / "run", **quick)
    first, second, third = sorted((data / "test").rglob("*.png"))[:3]
    first.unlink()
    (data / model.concepts[1].examples[0].image).unlink()
    edited = model.edit(ban="c1", out=tmp_path / "edited", data=data / "attributes.csv")
    assert edited.test_figures.images == model.evaluate().images == 39
    assert sum("no longer there" in note.message for note in edited.test_figures.notes) == 2
    shutil.copy(second, third)
    for use in (model.evaluate, model.report, lambda: model.edit(ban="c1")):
        with pytest.raises(AntehocError, match=f"{third.name} has changed"):
            use()
