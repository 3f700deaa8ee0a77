"""The words that a concept can be named with: the built-in ones, or the user's."""

import os
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from antehoc.data.tables.text import parsing, read_text
from antehoc.errors import AntehocError

Words = str | os.PathLike[str] | Iterable[str]


class Word(NamedTuple):
    name: str
    subject: str  # what a picture of it is a picture of
    topic: int = 0
    takes_colour: bool = False
    takes_pattern: bool = False


def built_in_words() -> list[Word]:
    words, topic, pattern = [], 0, "{}"
    for line in files(__package__).joinpath("vocabulary.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            topic, pattern = topic + 1, line.strip("[]")
        elif line and not line.startswith("#"):
            for entry in line.split(", "):
                name = entry.lstrip("*")
                words.append(Word(name, pattern.format(name), topic, name != entry, entry.startswith("**")))
    return words


def own_words(words: Words) -> list[Word]:
    """From a file with one a line, or from the words themselves. Each is kept as typed."""
    origin = "The list of words"
    if isinstance(words, str | os.PathLike):
        path = Path(words).expanduser()
        with parsing(path):
            origin, words = str(path), read_text(path).splitlines()
    names = dict.fromkeys(" ".join(line.removeprefix("\ufeff").split()) for line in words)
    if not any(names):
        raise AntehocError(f"{origin} is empty. Give the names to choose from, one a line.")
    return [Word(name, name) for name in names if name]
