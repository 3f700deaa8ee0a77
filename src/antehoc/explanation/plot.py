"""One answer as a picture: where its evidence lies, what that looks like elsewhere, and how it adds up."""

import math
import textwrap
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageFilter

from antehoc.concepts.concept import opened
from antehoc.explanation.breakdown import Breakdown, Evidence
from antehoc.plotting.sheet import INK, MARGIN, MUTED, PANEL, PAPER, Box, Sheet, fit, shorten
from antehoc.system.arrays import Floats

_FOR, _AGAINST = "#2667c4", "#d4552b"
_MOST_CONCEPTS, _MOST_EXAMPLES = 5, 3
_WIDTH, _PHOTO, _TALLEST = 1450, 520, 900
_WIDE = 2.5  # from this ratio of its sides on, the image lies above the table, over the whole page
_CLOSE_UP = 20  # patches a side, at most, in the picture of one concept's map
_NAMES, _HEAT, _EXAMPLES, _BARS = 584, 870, 990, 1202  # where each column of the table starts
_TINT, _FAINTEST = 0.12, 0.1  # the strongest map's opacity; the share of it from which a map is drawn
_UNSEEN = 0.6  # how far the surroundings of a subject are faded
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
    caveat = textwrap.wrap(explanation.remark or "", 140, max_lines=4, placeholder=" …")
    top = 100 + (18 * len(caveat) + 34 if caveat else 0)
    is_wide = explanation.original_size[0] >= _WIDE * explanation.original_size[1]
    room = _WIDTH - 2 * MARGIN if is_wide else _PHOTO
    width, height = fit(explanation.original_size, room, _TALLEST)
    table_top = top + height + 20 if is_wide else top
    table = 26 + sum(term.height for term in terms) + _SHORT + 4
    sheet = Sheet(_WIDTH, max(top + height + 8, table_top + table) + MARGIN - 8)

    taken = sheet.text(MARGIN, 42, explanation.label, size=24, bold=True, room=520)
    rival = "" if explanation.against is None else f"  ·  rather than {explanation.against}"
    sheet.text(MARGIN + taken + 14, 44, f"{explanation.probability:.1%}{rival}", size=19, colour=MUTED)
    sheet.text(MARGIN, 72, explanation.image, colour=MUTED)
    if caveat:
        sheet.box((MARGIN, 94, _WIDTH - 2 * MARGIN, 18 * len(caveat) + 20), "#fff1d0")
        for index, line in enumerate(caveat):
            sheet.text(MARGIN + 14, 113 + 18 * index, line, size=13, colour="#6b4200", room=_WIDTH - 92)

    # What the model saw gets its own proportions back, and keeps its detail.
    scale = max(2, max(explanation.pixels.shape) / max(width, height))
    size = max(round(scale * width), 1), max(round(scale * height), 1)
    photo = Image.fromarray(explanation.pixels).resize(size, Image.Resampling.LANCZOS)
    if explanation.subject is not None:
        photo = _with_outline(photo, explanation.subject.heat)
    marked = _with_maps(photo, terms)
    place = sheet.picture(marked, (MARGIN, top, room, height))
    _mark_peaks(sheet, terms, place, explanation.original_size)
    if is_wide and (strongest := max(terms, key=_shown_size).evidence):
        close_up = _lit(photo, strongest.heat, _window(strongest, explanation.original_size, photo.size))
        sheet.picture(close_up, (MARGIN, table_top, _PHOTO, min(table, _PHOTO)))
    _draw_table(sheet, explanation, terms, photo, table_top)
    return sheet.png(explanation.pixel_hash)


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

    y = top + 26
    for index, term in enumerate(terms):
        middle, below = y + term.height / 2, y + term.height
        sheet.line((_NAMES, y), (right, y))
        if term.evidence:
            _draw_number(sheet, _NAMES + 11, middle, index + 1, term.colour)
            _draw_concept(sheet, explanation, term.evidence, photo, middle)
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
    product = f"{evidence.activation:z.2f} \N{MULTIPLICATION SIGN} weight {_signed(evidence.weight)}"
    sheet.text(left, y + 14, product, size=11, colour=MUTED, room=room)
    close_up = _lit(photo, evidence.heat, _window(evidence, explanation.original_size, photo.size))
    width, _ = fit(close_up.size, 108, 88)
    sheet.picture(close_up, (_HEAT, y - 44, width, 88))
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


def _shown_size(term: _Term) -> float:
    return abs(term.value) if term.evidence else -1


def _window(
    evidence: Evidence, original: tuple[int, int], photo: tuple[int, int]
) -> tuple[int, int, int, int]:
    """The photo's box around the peak: all of it, unless the map has many patches."""
    extent = np.array(photo)
    sides = np.ceil(extent * np.minimum(_CLOSE_UP / np.array(evidence.heat.shape[::-1]), 1))
    corner = (np.divide(evidence.peak, original) * extent - sides / 2).clip(0, extent - sides)
    left, top, right, bottom = np.concatenate([corner, corner + sides]).astype(int).tolist()
    return left, top, right, bottom


def _relief(heat: Floats, size: tuple[int, int]) -> Floats:
    """The map over a picture of this size, from its lowest point up. A weak map stays low."""
    relief = (heat - heat.min()) / (np.ptp(heat) or 1) * heat.max()
    return np.asarray(Image.fromarray(relief.astype(np.float32)).resize(size, Image.Resampling.BICUBIC))


def _lit(photo: Image.Image, heat: Floats, box: tuple[int, int, int, int]) -> Image.Image:
    """A box of the photo in the dark, lit where the map is high."""
    left, top, right, bottom = box
    light = (1.25 * _relief(heat, photo.size)[top:bottom, left:right]).clip(0, 1)[..., None]
    photo = photo.crop(box)
    night = 0.46 * np.asarray(photo.convert("L"))[..., None] + (6, 10, 34)
    glow = 0.55 * np.asarray(photo) + 0.45 * np.array([255, 214, 70])
    return Image.fromarray((night + light * (glow - night)).astype(np.uint8))


def _with_outline(photo: Image.Image, heat: Floats) -> Image.Image:
    """The photo, faded where the model did not see it."""
    inside = (
        np.asarray(Image.fromarray(heat.astype(np.float32)).resize(photo.size, Image.Resampling.BILINEAR))
        > 0.5
    )
    mask = Image.fromarray(inside).convert("L")
    faded = Image.blend(photo, Image.new("RGB", photo.size, PAPER), _UNSEEN)
    faded.paste(photo, mask=mask)
    faded.paste(INK, mask=mask.filter(ImageFilter.FIND_EDGES).filter(ImageFilter.MaxFilter(3)))
    return faded


def _with_maps(photo: Image.Image, terms: Sequence[_Term]) -> Image.Image:
    """The photo with each concept's map outlined at half its height, and tinted by what it contributes."""
    marked, largest = photo.copy(), max(map(_shown_size, terms))
    for term in sorted(terms, key=_shown_size):
        if term.evidence is None or abs(term.value) <= _FAINTEST * largest or not np.ptp(term.evidence.heat):
            continue
        relief = _relief(term.evidence.heat, photo.size)
        inside = Image.fromarray(relief > relief.max() / 2).convert("L")
        tint = relief.clip(min=0) / relief.max() * _TINT * abs(term.value) / largest
        marked.paste(term.colour, mask=Image.fromarray((255 * tint).astype(np.uint8)))
        edge = inside.filter(ImageFilter.FIND_EDGES)
        marked.paste(PAPER, mask=edge.filter(ImageFilter.MaxFilter(5)))
        marked.paste(term.colour, mask=edge.filter(ImageFilter.MaxFilter(3)))
    return marked


def _signed(value: float) -> str:
    return f"{value:+z.2f}".replace("-", "\N{MINUS SIGN}")
