"""One answer as a picture: where its evidence lies, what that looks like elsewhere, and how it adds up."""

import math
import textwrap
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from PIL import Image

from antehoc.concepts.concept import opened
from antehoc.explanation.breakdown import Breakdown, Evidence
from antehoc.plotting.sheet import INK, MARGIN, MUTED, PANEL, PAPER, Box, Sheet, fit, shorten
from antehoc.system.arrays import Floats

_FOR, _AGAINST = "#2667c4", "#d4552b"
_MOST_CONCEPTS, _MOST_EXAMPLES = 5, 3
_WIDTH, _PHOTO = 1320, 390
_NAMES, _HEAT, _EXAMPLES, _BARS = 454, 740, 860, 1072  # where each column of the table starts
_TALL, _SHORT = 98, 32  # the height of a row with pictures, and of one without


class _Term(NamedTuple):
    name: str
    value: float
    evidence: Evidence | None = None

    @property
    def height(self) -> int:
        return _TALL if self.evidence else _SHORT

    @property
    def colour(self) -> str:
        return _AGAINST if self.value < 0 else _FOR


def draw_explanation(explanation: Breakdown) -> bytes:
    """The image with its evidence marked, beside a table whose bars add up to the logit."""
    terms = _terms(explanation)
    caveat = textwrap.wrap(explanation.caveat or "", 140, max_lines=4, placeholder=" …")
    top = 100 + (18 * len(caveat) + 34 if caveat else 0)
    width, height = fit(explanation.original_size, _PHOTO, 480)
    table = 26 + sum(term.height for term in terms) + _SHORT + 4
    sheet = Sheet(_WIDTH, top + max(height + 8, table) + MARGIN - 8)

    taken = sheet.text(MARGIN, 42, explanation.label, size=24, bold=True, room=520)
    rival = "" if explanation.against is None else f"  ·  rather than {explanation.against}"
    sheet.text(MARGIN + taken + 14, 44, f"{explanation.probability:.1%}{rival}", size=19, colour=MUTED)
    sheet.text(MARGIN, 72, explanation.image, colour=MUTED)
    if caveat:
        sheet.box((MARGIN, 94, _WIDTH - 2 * MARGIN, 18 * len(caveat) + 20), "#fff1d0")
        for index, line in enumerate(caveat):
            sheet.text(MARGIN + 14, 113 + 18 * index, line, size=13, colour="#6b4200", room=_WIDTH - 92)

    # The model saw the image squeezed into a square.
    size = max(round(2 * width), 1), max(round(2 * height), 1)
    photo = Image.fromarray(explanation.pixels).resize(size, Image.Resampling.LANCZOS)
    place = sheet.picture(photo, (MARGIN, top, _PHOTO, height))
    _mark_peaks(sheet, terms, place, explanation.original_size)
    _draw_table(sheet, explanation, terms, photo, top)
    return sheet.png(explanation.subject)


def _terms(explanation: Breakdown) -> list[_Term]:
    """The whole sum. Concepts are picked by size, so that strong evidence against is never folded away."""
    by_size = sorted(explanation.concepts, key=lambda evidence: -abs(evidence.contribution))
    shown = sorted(by_size[:_MOST_CONCEPTS], key=lambda evidence: -evidence.contribution)
    terms = [_Term(evidence.name, evidence.contribution, evidence) for evidence in shown]
    if rest := by_size[_MOST_CONCEPTS:]:
        name = "1 other" if len(rest) == 1 else f"{len(rest):,} others"
        terms.append(_Term(name, sum(evidence.contribution for evidence in rest)))
    return [*terms, _Term("bias", explanation.bias)]


def _draw_table(
    sheet: Sheet, explanation: Breakdown, terms: Sequence[_Term], photo: Image.Image, top: float
) -> None:
    right = _WIDTH - MARGIN
    headers = {_NAMES: "Concept", _HEAT: "Where", _EXAMPLES: "In training images", _BARS: "Contribution"}
    for x, header in headers.items():
        sheet.text(x, top + 8, header, size=11, colour=MUTED)
    # Each bar starts where the one above it ended.
    sums = np.array([0, *accumulate(term.value for term in terms)])
    edges = (_BARS + (sums - sums.min()) / (np.ptp(sums) or 1) * (right - _BARS - 62)).tolist()
    small = photo.copy()
    small.thumbnail((160, 160))

    y = top + 26
    for index, term in enumerate(terms):
        middle, below = y + term.height / 2, y + term.height
        sheet.line((_NAMES, y), (right, y))
        if term.evidence:
            _draw_number(sheet, _NAMES + 11, middle, index + 1, term.colour)
            _draw_concept(sheet, explanation, term.evidence, small, middle)
        else:
            sheet.text(_NAMES + 32, middle, term.name, size=13)
        next_height = terms[index + 1].height if index + 1 < len(terms) else _SHORT + 4
        sheet.line((edges[index + 1], middle), (edges[index + 1], below + next_height / 2), MUTED)
        _draw_bar(sheet, edges[index], edges[index + 1], middle, term.value, term.colour)
        y = below

    total = f"score for {shorten(explanation.label, 52)}"
    if explanation.against is not None:
        total = f"lead of {shorten(explanation.label, 26)} over {shorten(explanation.against, 26)}"
    sheet.line((_NAMES, y), (right, y), INK, 1.2)
    sheet.text(_NAMES + 32, y + 18, f"Sum: the {total}", size=13, bold=True, room=_BARS - _NAMES - 44)
    _draw_bar(sheet, edges[0], edges[-1], y + 18, explanation.logit, INK)


def _draw_concept(
    sheet: Sheet, explanation: Breakdown, evidence: Evidence, photo: Image.Image, y: float
) -> None:
    left, room = _NAMES + 32, _HEAT - _NAMES - 42
    sheet.text(left, y - 5, evidence.name, size=13, bold=True, room=room, lines=3, upward=True)
    product = f"{evidence.activation:.2f} \N{MULTIPLICATION SIGN} weight {_signed(evidence.weight)}"
    sheet.text(left, y + 14, product, size=11, colour=MUTED, room=room)
    width, _ = fit(photo.size, 108, 88)
    sheet.picture(_lit(photo, evidence.heat), (_HEAT, y - 44, width, 88))
    examples = explanation.known_concepts.find(evidence.id).examples[:_MOST_EXAMPLES]
    for slot, example in enumerate(examples):
        sheet.picture(opened(example.crop), (_EXAMPLES + 64 * slot, y - 30, 60, 60))
    if not examples:
        sheet.box((_EXAMPLES, y - 30, 188, 60), PANEL)
        sheet.text(_EXAMPLES + 94, y, "none stored", size=11, colour=MUTED, align="center")


def _draw_bar(sheet: Sheet, start: float, end: float, y: float, value: float, colour: str) -> None:
    sheet.box((min(start, end), y - 8, max(abs(end - start), 1), 16), colour, radius=2)
    sheet.text(_WIDTH - MARGIN, y, _signed(value), size=13, colour=colour, bold=True, align="right", room=70)


def _draw_number(sheet: Sheet, x: float, y: float, number: int, colour: str) -> None:
    sheet.disc(x, y, 11.5, colour)
    sheet.text(x, y, str(number), colour=PAPER, bold=True, align="center")


def _mark_peaks(sheet: Sheet, terms: Sequence[_Term], place: Box, size: tuple[int, int]) -> None:
    """A dot on each peak, with its number set off so that it hides neither the evidence nor other numbers."""
    corner, extent = np.array(place[:2]), np.array(place[2:])
    # An absent concept, or a flat map, has a highest patch but no place.
    peaks = {
        index: corner + np.divide(term.evidence.peak, size) * extent
        for index, term in enumerate(terms)
        if term.evidence and term.evidence.activation >= 0.005 and np.ptp(term.evidence.heat) > 0
    }
    angles = np.linspace(0, math.tau, 12, endpoint=False) - math.pi / 3
    offsets = 30 * np.stack([np.cos(angles), np.sin(angles)], 1)
    inset = np.minimum(13, extent / 2)
    taken = list(peaks.values())
    for index, peak in peaks.items():
        options = (peak + offsets).clip(corner + inset, corner + extent - inset)
        clearance = np.linalg.norm(options[:, None] - np.array(taken), axis=2).min(1)
        spot = options[clearance.clip(max=28).argmax()]
        taken.append(spot)
        (x, y), (across, down) = peak.tolist(), spot.tolist()
        sheet.line((x, y), (across, down), PAPER, 2)
        sheet.disc(x, y, 4.5, terms[index].colour)
        _draw_number(sheet, across, down, index + 1, terms[index].colour)


def _lit(photo: Image.Image, heat: Floats) -> Image.Image:
    """The photo in the dark, lit where the map is high. A weak map stays dim."""
    relief = (heat - heat.min()) / (np.ptp(heat) or 1) * heat.max()
    smooth = Image.fromarray(relief.astype(np.float32)).resize(photo.size, Image.Resampling.BICUBIC)
    light = (1.25 * np.asarray(smooth)).clip(0, 1)[..., None]
    night = 0.46 * np.asarray(photo.convert("L"))[..., None] + (6, 10, 34)
    glow = 0.55 * np.asarray(photo) + 0.45 * np.array([255, 214, 70])
    return Image.fromarray((night + light * (glow - night)).astype(np.uint8))


def _signed(value: float) -> str:
    return f"{value:+z.2f}".replace("-", "\N{MINUS SIGN}")
