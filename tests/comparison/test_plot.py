from itertools import combinations

import pytest

from antehoc.comparison.columns import Figure
from antehoc.comparison.plot import FRAME, lay_out
from antehoc.comparison.rows import BLACK_BOX, RANDOM, Row
from antehoc.comparison.table import Line
from antehoc.config import Settings


def line(method, accuracy, concepts=None):
    figures = {"accuracy": Figure(accuracy, 0.003)}
    if concepts is not None:
        figures["concepts_per_answer"] = Figure(concepts, None)
    return Line(Row(method, "none", Settings()), figures, None)


def plot(random):
    methods = [line("parts", 0.88, 4.5), line("sarkar", 0.888, 80), line("senn", 0.887, 78)]
    return lay_out([*methods, line(BLACK_BOX, 0.887), line(RANDOM, random, 0.4)])


def test_a_hopeless_control_does_not_flatten_the_methods_and_still_shows_its_figure():
    parts, sarkar, _, random = plot(0.446).marks
    assert parts.y - sarkar.y > (FRAME.bottom - FRAME.top) / 4
    assert random.y == FRAME.bottom and "44.6%" in random.text


@pytest.mark.parametrize("random", [0.0, 0.446, 0.885, 1.0])
def test_marks_lie_in_the_frame_and_their_labels_apart(random):
    marks = plot(random).marks
    assert all(FRAME.left <= each.x <= FRAME.right and FRAME.top <= each.y <= FRAME.bottom for each in marks)
    assert not any(one.label.meets(other.label) for one, other in combinations(marks, 2))
