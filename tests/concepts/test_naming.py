import base64
import io
import sys
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest
import torch
from PIL import Image

from antehoc import AntehocError
from antehoc.concepts.bank import Concepts
from antehoc.concepts.concept import Example
from antehoc.concepts.naming import suggestions
from antehoc.concepts.naming.colours import colour_of, is_textured
from antehoc.concepts.naming.portraits import Portraits, portraits
from antehoc.concepts.naming.vocabulary import Word, built_in_words, own_words
from antehoc.features.backbone import Features

WORDS = [Word("wheel", ""), Word("door", ""), Word("car", ""), Word("watermark", "", topic=1)]


class ColourSiglip:
    """A patch means its colour, and the first phrases mean red, green and blue."""

    def __init__(self, workers):
        pass

    def patches(self, picture):
        return torch.nn.functional.normalize(torch.tensor(np.array(picture.resize((14, 14)))) + 1.0, dim=2)

    def phrases(self, phrases):
        return 0.1 * np.eye(len(phrases), 3) + 0.5


def chosen(*pairs):
    looks, contrasts = np.array(pairs).swapaxes(0, 1) / 1000
    return [
        word and word.name for word in suggestions.choose_words(Portraits(looks, contrasts), np.eye(4), WORDS)
    ]


def test_the_contrast_with_other_concepts_decides_among_plausible_words():
    assert chosen(([80, 70, 90, 0], [9, 2, 1, 0]), ([40, 70, 90, 0], [9, 5, 1, 0])) == ["wheel", "door"]


def test_a_tie_or_a_poor_fit_gives_no_name():
    assert chosen(([80, 80, 80, 0], [5, 5, 0, 0]), ([30, 20, 20, 0], [9, 0, 0, 0])) == [None, None]


def test_a_word_of_another_topic_must_be_sure():
    usual = ([80, 70, 70, 0], [9, 0, 0, 0])
    others = [([60, 60, 60, mark], [9, 0, 0, 20]) for mark in (65, 82, 100)]
    assert chosen(*[usual] * 3, *others)[3:] == ["wheel", None, "watermark"]


def crops(middle, around):
    pixels = np.full((96, 96, 3), around, np.uint8)
    pixels[30:66, 30:66] = middle
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG")
    return [Example("", "", 1, (0, 0), base64.b64encode(buffer.getvalue()).decode(), "", "")]


def test_colour_and_texture_are_those_of_the_crops_middle():
    colours = {
        "red": (200, 20, 20),
        "brown": (100, 75, 50),
        "yellow": (240, 220, 30),
        "black": 15,
        "white": 240,
    }
    assert [colour_of(crops(value, (90, 140, 230))) for value in colours.values()] == list(colours)
    speckles = np.random.default_rng(0).integers(256, size=(36, 36, 3))
    assert colour_of(crops(speckles, 0)) is None
    assert is_textured(crops(speckles, 0)) and not is_textured(crops(240, 0))


@pytest.mark.parametrize("has_images", [True, False])
def test_a_portrait_follows_what_is_at_the_concepts_peaks(trained, has_images):
    """Here a patch is its colour, and the concepts are red and blue."""
    model = trained(size=224, per_class=2)

    def with_features(pictures, maps):
        for images in model.predictor.extractor.images(pictures):
            colours = torch.nn.functional.avg_pool2d(images / 255, 16)
            heats = (colours[:, [0, 2]] - colours[:, [2, 0]]).relu()
            yield (
                Features(colours.mean((2, 3)), colours.permute(0, 2, 3, 1)),
                SimpleNamespace(maps=heats.cpu().numpy()),
            )

    encoder = SimpleNamespace(embed=lambda features: features.patches.flatten(1, 2))
    net = SimpleNamespace(backbone=SimpleNamespace(width=3), encoder=encoder)
    predictor = SimpleNamespace(net=net, extractor=model.predictor.extractor, with_features=with_features)
    dataset = model.run.dataset if has_images else model.run.dataset.take([])
    for red, blue in portraits(predictor, dataset, model.concepts, ColourSiglip(None)):
        assert red[0] > red[2] and blue[2] > blue[0]


def test_only_the_suggestions_of_nameless_concepts_change(trained, monkeypatch):
    monkeypatch.setattr(suggestions, "Siglip", ColourSiglip)
    model = trained(size=224, per_class=2)
    given, named, *others = (replace(each, suggestion="old") for each in model.concepts)
    kept = (replace(given, kind="given"), replace(named, name="mine"))
    words = ["red", "green", "blue"]
    result = suggestions.suggest_names(model.predictor, model.run.dataset, Concepts((*kept, *others)), words)
    found = {each.suggestion for each in result[2:]} - {None}
    assert result[:2] == kept and len(found) > 1 and found <= set(words)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_of_words_is_read_as_people_save_it(tmp_path, encoding):
    path = tmp_path / "words.txt"
    path.write_bytes("Rosé, pâle\r\n\r\n  wheel \r\nwheel\r\n".encode(encoding))
    assert [word.name for word in own_words(path)] == ["Rosé, pâle", "wheel"]


def test_missing_or_empty_words_are_refused(tmp_path):
    (tmp_path / "empty.txt").touch()
    for words, message in (
        (tmp_path / "no.txt", "not exist"),
        (tmp_path / "empty.txt", "empty"),
        ([], "empty"),
    ):
        with pytest.raises(AntehocError, match=message):
            own_words(words)


def test_the_vocabulary_has_no_word_twice():
    names = [word.name for word in built_in_words()]
    assert len(set(names)) == len(names) >= 280
    assert all(name == name.strip(" *,") for name in names)


def test_a_missing_extra_or_download_says_what_to_do(trained, monkeypatch):
    model = trained()
    offline = MagicMock()
    offline.AutoProcessor.from_pretrained.side_effect = OSError("No route.")
    for transformers, message in ((None, r"\[name\]"), (offline, "No route. Check the connection")):
        monkeypatch.setitem(sys.modules, "transformers", transformers)
        with pytest.raises(AntehocError, match=message):
            model.name()
