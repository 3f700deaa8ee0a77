import numpy as np
import pytest
from rich.cells import cell_len

from antehoc.cli import printing
from antehoc.concepts.bank import Concepts
from antehoc.concepts.concept import Concept
from antehoc.explanation.explanation import Explanation
from antehoc.system.terminal import printable

HOSTILE = "a\x1b]0;title\x07\x9b2J\r\nb\u202e\udcff"


def explanation(names, label="cat"):
    """The first concept is absent, and has a negative weight."""
    count = len(names)
    return Explanation(
        image=label,
        pixels=np.zeros((8, 8, 3), np.uint8),
        original_size=(8, 8),
        classes=(label, "dog"),
        known_concepts=Concepts(Concept(f"c{index}", name=name) for index, name in enumerate(names)),
        activations=np.array([0.0, *[0.5] * (count - 1)]),
        maps=np.zeros((count, 2, 2)),
        weights=np.array([[-1.0, *[1.0] * (count - 1)], [0.0] * count]),
        biases=np.array([-0.001, -9]),
    )


@pytest.mark.parametrize("name", ["良品\u3000B", "می\u200cشود", "C:\\photos\\café 🦜.jpg"])
def test_ordinary_names_are_shown_as_they_are(name):
    assert printable(name) == name


def test_the_terminal_is_given_nothing_to_obey(capsys):
    printing.print_explanation(explanation([HOSTILE], HOSTILE))
    printing.print_lines(HOSTILE)
    printed = capsys.readouterr().out
    assert printed.replace("\n", "").isprintable()
    assert printed.count(r"a\x1b]0;title\x07\x9b2J\r\nb") == 4


def test_columns_line_up_and_one_long_name_pads_no_other_row(capsys):
    printing.print_explanation(explanation(["beak", "赤い羽", "long " * 60]))
    printed = capsys.readouterr().out
    rows = [row for row in printed.splitlines() if " x " in row and "long" not in row]
    (offset,) = {cell_len(row.partition(" x ")[0]) for row in rows}
    assert offset < 30
    assert "-0.00" not in printed
