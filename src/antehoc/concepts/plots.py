"""The paper's two pictures of a whole model: each concept's top images, and the classes it occurs in."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from numpy.typing import NDArray
from rich.cells import cell_len

from antehoc.concepts.concept import Concept, opened
from antehoc.plotting.sheet import INK, LEADING, MARGIN, MUTED, PANEL, PAPER, Sheet

_MOST_CONCEPTS, _MOST_EXAMPLES = 60, 8
_MOST_ROWS, _MOST_CLASSES = 40, 24
_SHARE_COLOURS = LinearSegmentedColormap.from_list("share", [PANEL, "#a9cbee", "#3b7dd0", "#17367d"])


def draw_top_images(concepts: Sequence[Concept], whole: bool = False) -> bytes:
    """A strip of training images for each concept: crops round its peak, or else the `whole` images."""
    shown, more = concepts[:_MOST_CONCEPTS], len(concepts) - _MOST_CONCEPTS
    slots = min(max([4, *(len(concept.examples) for concept in shown)]), _MOST_EXAMPLES)
    tile, gap, gutter = 64, 4, 32
    strip = slots * (tile + gap) - gap
    longest = max((cell_len(_caption(concept)) for concept in shown), default=1)
    lines = min(math.ceil(longest * 11 / (strip - 120)), 4)  # a generous letter, beside the note
    headroom = (lines - 1) * LEADING
    pitch = 106 + headroom
    columns = 1 if len(shown) <= 4 else 2 if len(shown) <= 30 else 3
    bottom = 96 + math.ceil(len(shown) / columns) * pitch
    width = max(2 * MARGIN + columns * (strip + gutter) - gutter, 560)
    sheet = Sheet(width, bottom + (48 if more > 0 else 20))
    kind = "Training images" if whole else "Crops of training images"
    subtitle = f"{kind}, from the strongest on the left to the weakest."
    sheet.heading("What each concept looks like", subtitle if shown else "This model has no concepts.")

    for index, concept in enumerate(shown):
        row, column = divmod(index, columns)
        left, top = MARGIN + column * (strip + gutter), 96 + headroom + row * pitch
        note = f"in {concept.presence:.0%} of images"
        taken = sheet.text(left + strip, top + 13, note, size=11, colour=MUTED, align="right", room=strip)
        room = strip - taken - 12
        sheet.text(left, top + 13, _caption(concept), size=13, bold=True, room=room, lines=lines, upward=True)
        if not concept.examples:
            sheet.box((left, top + 26, strip, tile), PANEL)
            sheet.text(left + 16, top + 26 + tile / 2, "No examples are stored.", colour=MUTED)
        for slot, example in enumerate(concept.examples[:slots]):
            place = (left + slot * (tile + gap), top + 26, tile, tile)
            sheet.box(place, PANEL)
            sheet.picture(opened(example.context if whole else example.crop), place)
    if more > 0:
        sheet.text(MARGIN, bottom + 14, f"and {more:,} more of {len(concepts):,} concepts", colour=MUTED)
    return sheet.png()


def draw_cooccurrence(concepts: Sequence[Concept], classes: Sequence[str]) -> bytes:
    """The share of each class's training images that show each concept."""
    shares = np.zeros((len(concepts), len(classes)))
    for row, concept in enumerate(concepts):
        shares[row, list(concept.cooccurrence)] = list(concept.cooccurrence.values())
    rows, columns = _legible_subset(shares)
    notes = []
    if len(columns) < len(classes):
        notes.append(f"Showing {len(columns)} of {len(classes):,} classes, evenly spaced in their order.")
    if len(rows) < len(concepts):
        notes.append(
            f"Showing the {len(rows)} of {len(concepts):,} concepts that best set these classes apart."
        )

    wide, high = min(max(480 / max(len(columns), 1), 36), 140), 32
    longest = max((cell_len(classes[column]) for column in columns), default=0)
    slanted = longest * 7.5 > wide - 8
    name_room = min(longest * 8 + 12, 320) if slanted else wide - 8
    overhang = name_room * math.sqrt(0.5) if slanted else 0
    left, top = MARGIN + 326, 124 + 18 * len(notes) + overhang
    width = max(left + len(columns) * wide + max(overhang - wide / 2, 0) + MARGIN, 620)
    sheet = Sheet(width, top + len(rows) * high + MARGIN)
    subtitle = "The percentage of each class's training images that show the concept."
    sheet.heading("Which concepts occur in which class", subtitle if rows else "This model has no concepts.")
    for line, note in enumerate(notes):
        sheet.text(MARGIN, 88 + 18 * line, note, colour=MUTED)

    for place, column in enumerate(columns):
        x, name = left + (place + 0.5) * wide, classes[column]
        sheet.text(
            x, top - 12, name, align="left" if slanted else "center", room=name_room, turn=45 * slanted
        )
    for line, row in enumerate(rows):
        y, concept = top + line * high, concepts[row]
        sheet.text(left - high - 14, y + 15, _caption(concept), align="right", room=280, lines=2)
        if concept.examples:
            sheet.picture(opened(concept.examples[0].crop), (left - high - 4, y, high - 2, high - 2))
        for place, share in enumerate(shares[row, columns].tolist()):
            x = left + place * wide
            sheet.box((x + 1, y, wide - 2, high - 2), _SHARE_COLOURS(share), radius=3)
            # Numbers in the faintest cells would bury the pattern.
            if share >= 0.05:
                ink = PAPER if share > 0.6 else INK
                sheet.text(x + wide / 2, y + 15, f"{share * 100:.0f}", size=11, colour=ink, align="center")
    return sheet.png()


def _legible_subset(shares: NDArray[np.float64]) -> tuple[list[int], list[int]]:
    """The concepts and classes to show, with the concepts ordered so that their classes form a diagonal."""
    classes = shares.shape[1]
    columns = np.linspace(0, classes - 1, min(classes, _MOST_CLASSES)).round().astype(int)
    if not shares.size:
        return [], columns.tolist()
    lift = shares[:, columns] - shares.mean(1, keepdims=True)  # (concepts, shown classes)
    # Each class gets its most telling concept before any class gets a second.
    ranked = np.argsort(-lift, axis=0, kind="stable").ravel().tolist()
    rows = list(dict.fromkeys(ranked))[:_MOST_ROWS]
    return sorted(rows, key=lambda row: (lift[row].argmax(), -lift[row].max())), columns.tolist()


def _caption(concept: Concept) -> str:
    """With the id, which commands take and which tells namesakes apart."""
    return concept.id if concept.title == concept.id else f"{concept.title} ({concept.id})"
