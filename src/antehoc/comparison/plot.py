"""Where everything goes in the plot of accuracy against concepts per answer. The page draws it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.ticker import MaxNLocator

from antehoc.comparison.rows import BLACK_BOX, RANDOM
from antehoc.comparison.table import Line

LETTER_WIDTH, LINE_HEIGHT, GAP = 7, 17, 11  # of the labels, in pixels


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def meets(self, other: "Box") -> bool:
        across = self.left < other.right and other.left < self.right
        return across and self.top < other.bottom and other.top < self.bottom


FRAME = Box(64, 16, 1130, 380)


class Mark(NamedTuple):
    line: Line
    x: float
    y: float
    reach: float  # the spread of the accuracy, up and down
    text: str
    label: Box


class Plot(NamedTuple):
    frame: Box
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    black_box: float  # the height of its accuracy
    marks: list[Mark]


def lay_out(lines: Sequence[Line]) -> Plot:
    """Explanations run from a few concepts to hundreds, so their axis is logarithmic."""
    shown = [line for line in lines if "concepts_per_answer" in line.figures]
    levels, counts = _levels(lines), _counts([line.figures["concepts_per_answer"].mean for line in shown])

    def x_of(count: float) -> float:
        share = math.log(max(count, 1) / counts[0]) / math.log(counts[-1] / counts[0])
        return FRAME.left + (FRAME.right - FRAME.left) * share

    def y_of(accuracy: float) -> float:
        return FRAME.bottom - (FRAME.bottom - FRAME.top) * (accuracy - levels[0]) / (levels[-1] - levels[0])

    black_box = next(y_of(line.figures["accuracy"].mean) for line in lines if line.row.method == BLACK_BOX)
    points = [
        (
            x_of(line.figures["concepts_per_answer"].mean),
            min(y_of(line.figures["accuracy"].mean), FRAME.bottom),
        )
        for line in shown
    ]
    taken = [Box(x - 7, y - 7, x + 7, y + 7) for x, y in points]
    taken.append(Box(FRAME.left, black_box - 1, FRAME.right, black_box + 1))
    taken.append(Box(FRAME.left, black_box - LINE_HEIGHT, FRAME.left + LETTER_WIDTH * 11, black_box))
    marks = []
    for line, (x, y) in zip(shown, points, strict=True):
        text, (accuracy, spread) = line.row.title, line.figures["accuracy"]
        if accuracy < levels[0]:
            text, spread = f"{text}: {accuracy:.1%}, below the scale", None
        taken.append(_free_place(x, y, LETTER_WIDTH * len(text), taken))
        marks.append(Mark(line, x, y, y_of(0) - y_of(spread or 0), text, taken[-1]))
    return Plot(
        FRAME,
        [(x_of(count), f"{count:,}") for count in counts],
        [(y_of(level), f"{100 * level:g}%") for level in levels],
        black_box,
        marks,
    )


def _levels(lines: Sequence[Line]) -> list[float]:
    """The ticks of accuracy. The random control has no say: far below the rest, it would flatten them."""
    accuracies = [line.figures["accuracy"] for line in lines if line.figures and line.row.method != RANDOM]
    lowest = max(min(mean - (spread or 0) for mean, spread in accuracies) - 0.005, 0)
    reached = [line.figures["accuracy"] for line in lines if line.figures]
    highest = min(max(mean + (spread or 0) for mean, spread in reached) + 0.005, 1)
    return list(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(lowest, highest))


def _counts(lengths: Sequence[float]) -> list[int]:
    """The ticks of concepts per answer, with a little room on either side."""
    counts = [step * 10**power for power in range(6) for step in (1, 2, 5)]
    first = sum(1.2 * count <= min(lengths) for count in counts[1:])
    return counts[first : sum(count < 1.2 * max(2, *lengths) for count in counts) + 1]


def _free_place(x: float, y: float, width: float, taken: Sequence[Box]) -> Box:
    """The nearest place beside a point that covers no other point or label."""
    places = [
        Box(left, middle - LINE_HEIGHT / 2, left + width, middle + LINE_HEIGHT / 2)
        for middle in (y + lines * (LINE_HEIGHT + 1) for lines in sorted(range(-12, 13), key=abs))
        for left in (x + GAP, x - GAP - width)
        if FRAME.left <= left <= FRAME.right - width and FRAME.top - 1 <= middle <= FRAME.bottom + 1
    ]
    return next((place for place in places if not any(map(place.meets, taken))), places[0])
