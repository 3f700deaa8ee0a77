"""Edits that refit only what they touch, their previews, and taking edits back."""

import pandas as pd
import pytest
import torch

import antehoc
from antehoc import AntehocError
from antehoc.concepts.corrections import Correction
from antehoc.data.relabelling import Relabel
from antehoc.editing.edit import Edit
from antehoc.editing.preview import Previews
from antehoc.editing.requests import checked
from antehoc.storage.review_file import Review
from antehoc.system.files import to_json


@pytest.fixture(scope="module")
def model(trained):
    return trained(size=224, per_class=2)


def heaviest(model, label):
    return model.concepts[int(model.net.classifier.shared_weights()[label].argmax())].id


def sums(model):
    rows = zip(
        model.net.classifier.shared_weights().tolist(), model.net.classifier.bias.tolist(), strict=True
    )
    return [
        ({key: weight for key, weight in zip(model.concepts.ids, row, strict=True) if weight}, bias)
        for row, bias in rows
    ]


def saved(review, folder):
    (folder / "review.json").write_bytes(to_json(review))
    return folder / "review.json"


def test_a_forbidden_pair_changes_that_class_alone_and_its_preview_is_exact(model):
    key, name = heaviest(model, 0), model.classes[0]
    edited = model.edit(forbid={key: name})
    assert sums(edited)[1:] == sums(model)[1:]
    assert key not in sums(edited)[0][0] and len(sums(edited)[0][0]) == len(sums(model)[0][0])

    edit = Edit(checked([Correction(key, forbid=(name,))], model.run.info))
    run, _ = Previews.of(model.run, model.predictor.extractor).preview(edit)
    assert [concept.id for concept in run.info.concepts] == edited.concepts.ids
    assert torch.allclose(
        run.net.classifier.shared_weights(), edited.net.classifier.shared_weights(), atol=0.05
    )


def test_a_classs_new_concept_is_the_same_whatever_else_is_edited(model):
    first, second = ({heaviest(model, label): model.classes[label]} for label in (0, 3))
    assert sums(model.edit(forbid=first))[3] == sums(model)[3]
    assert (
        sums(model.edit(forbid=first | second))[3][0].keys() == sums(model.edit(forbid=second))[3][0].keys()
    )


def test_applied_edits_can_be_taken_back(model, cli, tmp_path):
    banned, forbidden, named = (heaviest(model, label) for label in range(3))
    edited = model.edit(
        ban=banned, forbid={forbidden: model.classes[1]}, rename={named: "ears"}, out=tmp_path / "a"
    )
    undo = [word for key in (banned, forbidden, "ears") for word in ("--undo", key)]
    assert cli("edit", edited.folder, *undo, "--out", tmp_path / "b")[0] == 0
    back = antehoc.load(tmp_path / "b")
    assert not back.run.info.edits and not any(concept.name for concept in back.concepts)
    assert back.net.focus.veil is None and not len(back.net.encoder.traces)
    assert forbidden in sums(back)[1][0]
    with pytest.raises(AntehocError, match="cannot be taken back"):
        back.edit(undo=banned)


def test_boxes_ban_a_thing_that_is_no_concept(model):
    names = [str(path) for path in model.run.dataset.split("train").files().values()][:5]
    edited = model.edit(ban=pd.DataFrame({"image": names, "x": 0, "y": 0, "width": 20, "height": 14}))
    [ban] = edited.run.info.edits
    [features] = edited.predictor.extractor.features(model.run.dataset.split("train").pictures[:5])
    assert ban.ban and ban.id not in model.concepts.ids
    assert not features.visible[:, 0, 0].all() and features.visible[:, 3, 3].all()


def test_a_corrected_label_holds_for_later_fits_and_leaves_the_files_alone(
    trained, creatures, quick, tmp_path
):
    model = trained()
    picture, was = model.run.dataset.pictures[0], model.run.dataset.labels_of(0)
    right = next(name for name in model.classes if name not in was)
    fix = Relabel(picture.name, picture.key, (right,), was)
    edited = model.edit(
        review=saved(Review(model.run.info.id, "", (), labels=(fix,)), tmp_path), out=tmp_path / "new"
    )
    again = antehoc.train(creatures, review=edited.folder / "review.json", **quick)
    assert edited.run.dataset.label(0) == again.run.dataset.label(0) == right and picture.source.exists()
    assert sums(edited) == sums(model)
    back = Review(edited.run.info.id, "", (), labels=(fix, Relabel(picture.name, picture.key, was, (right,))))
    assert not edited.edit(review=saved(back, tmp_path)).run.info.relabelled


def test_an_earlier_review_of_a_removed_concept_is_not_ignored_in_silence(model, tmp_path, caplog):
    gone = model.concepts[0]
    edited = model.edit(forbid={gone.id: model.classes})
    review = Review(
        model.run.info.id, model.settings.backbone, (Correction(gone.id, ban=True, signature=gone.signature),)
    )
    assert edited.edit(review=saved(review, tmp_path)).net.focus.veil is not None
    assert f"{gone.id} is no longer a concept" in caplog.text
