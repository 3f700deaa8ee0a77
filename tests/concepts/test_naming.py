import base64
import io
import sys
from dataclasses import replace
from unittest.mock import MagicMock

import numpy as np
import pytest
from PIL import Image

from antehoc import AntehocError
from antehoc.concepts.bank import Concepts
from antehoc.concepts.concept import Concept, Example
from antehoc.concepts.naming import suggestions
from antehoc.concepts.naming.vocabulary import built_in_words
from antehoc.config import Hardware
from antehoc.system.workers import Workers

# A fake crop is one row of pixels, which say how well it fits each of these subjects.
SUBJECTS = ("wheel", "door", "car", "petals", "Rosé, pâle", "something red")
WORDS = ["wheel", "door", "car"]


class FakeSiglip:
    def __init__(self, workers):
        pass

    def pictures(self, pictures):
        return np.array([np.asarray(picture)[0] for picture in pictures]) / 1000

    def phrases(self, phrases):
        return np.array(
            [[phrase == suggestions.PROMPT.format(each) for each in SUBJECTS] for phrase in phrases]
        )


@pytest.fixture
def fake(monkeypatch):
    monkeypatch.setattr(suggestions, "Siglip", FakeSiglip)


def crop(*subjects, fit=120):
    buffer = io.BytesIO()
    Image.fromarray(np.uint8([[fit * (each in subjects) for each in SUBJECTS]])).save(buffer, "PNG")
    return Example("", "", 1, (0, 0), base64.b64encode(buffer.getvalue()).decode(), "", "")


def concepts(*examples):
    return Concepts(Concept(f"c{number}", examples=tuple(each)) for number, each in enumerate(examples))


def suggested(*examples, words=WORDS):
    return [each.suggestion for each in suggestions.suggest_names(concepts(*examples), words, None)]


def test_a_word_that_fits_every_concept_names_none(fake):
    found = suggested([crop("car", "wheel")] * 5, [crop("car", "door")] * 5, [crop("car")] * 5)
    assert found == ["wheel", "door", None]


def test_a_name_must_hold_on_the_crops_that_did_not_choose_it(fake):
    mixed = [crop("wheel"), crop("door")] * 2 + [crop("wheel")]
    assert suggested(mixed, [crop("car")] * 5) == [None, "car"]


def test_a_poor_fit_or_too_few_crops_give_no_name(fake):
    assert suggested([crop("wheel", fit=40)] * 5, [crop("door")] * 3, [crop()] * 5, []) == [None] * 4


def test_colours_join_only_built_in_words_that_take_them(fake):
    red = "something red"
    examples = [[crop(*each)] * 5 for each in (("petals", red), ("wheel", red), (red,), ("petals",), ())]
    assert suggested(*examples, words=None) == ["red petals", "wheel", "red area", "petals", None]
    assert suggested(*examples, words=["petals"]) == ["petals", None, None, "petals", None]


def test_only_the_suggestions_of_nameless_concepts_change(fake):
    given, named, fresh, stale = concepts(*([crop(each)] * 5 for each in ("door", "car", "wheel", "petals")))
    kept = (replace(given, kind="given"), replace(named, name="mine", suggestion="old"))
    result = suggestions.suggest_names(
        Concepts((*kept, fresh, replace(stale, suggestion="old"))), WORDS, None
    )
    assert result == (*kept, replace(fresh, suggestion="wheel"), stale)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_of_words_is_read_as_people_save_it(fake, tmp_path, encoding):
    path = tmp_path / "words.txt"
    path.write_bytes("Rosé, pâle\r\n\r\n  wheel \r\nwheel\r\n".encode(encoding))
    assert suggested([crop("Rosé, pâle")] * 5, [crop("wheel")] * 5, words=path) == ["Rosé, pâle", "wheel"]


def test_missing_or_empty_words_are_refused(tmp_path):
    (tmp_path / "empty.txt").touch()
    for words, message in (
        (tmp_path / "no.txt", "not exist"),
        (tmp_path / "empty.txt", "empty"),
        ([], "empty"),
    ):
        with pytest.raises(AntehocError, match=message):
            suggested(words=words)


def test_the_vocabulary_has_no_word_twice():
    names = [word.name for word in built_in_words()]
    assert len(set(names)) == len(names) >= 300
    assert all(name == name.strip(" *,") for name in names)


def test_a_missing_extra_or_download_says_what_to_do(monkeypatch):
    offline = MagicMock()
    offline.AutoProcessor.from_pretrained.side_effect = OSError("No route.")
    monkeypatch.setitem(sys.modules, "sentencepiece", MagicMock())
    for transformers, message in ((None, r"\[name\]"), (offline, "No route. Check the connection")):
        monkeypatch.setitem(sys.modules, "transformers", transformers)
        with pytest.raises(AntehocError, match=message):
            suggestions.suggest_names(concepts([crop()] * 5), WORDS, Workers(Hardware()))
