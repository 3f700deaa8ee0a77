"""A page to put text, boxes and pictures on, measured from its top left, that ends as a PNG."""

import io
import itertools
import re
from typing import Literal

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, FancyBboxPatch, Patch
from matplotlib.transforms import Affine2D
from PIL import Image, ImageDraw

from antehoc.plotting.fonts import typeset

INK, MUTED, RULE, PANEL, PAPER = "#1c2333", "#667085", "#d9dde5", "#f3f5f8", "#ffffff"
MARGIN = 32
LEADING = 15  # from one line of a wrapped name to the next
_ZOOM = 1.5  # pixels to a unit of the page, so that text stays crisp on dense screens

Box = tuple[float, float, float, float]  # left, top, width, height
Align = Literal["left", "center", "right"]


class Sheet:
    """What is added later lies on top. Colours and fonts are spelled out, whatever the user's style."""

    def __init__(self, width: float, height: float) -> None:
        self.width = width
        # At this resolution a typographic point is one unit of the page.
        self._figure = Figure((width / 72, height / 72), 72 * _ZOOM, facecolor=PAPER)
        self._figure.set_layout_engine("none")
        self._canvas = FigureCanvasAgg(self._figure)
        self._layers = itertools.count()
        self._rows = self._canvas.get_width_height()[1]
        self._frame = Affine2D().scale(_ZOOM, -_ZOOM).translate(0, self._rows)

    def heading(self, title: str, subtitle: str) -> None:
        """The two lines that every figure starts with."""
        self.text(MARGIN, 42, title, size=22, bold=True)
        self.text(MARGIN, 70, subtitle, colour=MUTED)

    def text(
        self,
        x: float,
        y: float,
        words: str,
        *,
        size: float = 12,
        colour: str = INK,
        bold: bool = False,
        align: Align = "left",
        room: float | None = None,
        turn: float = 0,
        lines: int = 1,
        upward: bool = False,
    ) -> float:
        """Words on up to `lines` lines, shortened to fit `room` (or else the page). Returns their width.

        The lines are centred on `y`, or with `upward` the last one is.
        """
        whole, font = typeset(shorten(words, 400), size, 700 if bold else 400)
        room = self.width - MARGIN - x if room is None else room
        rows, length = [whole], len(whole)
        while (width := max(self._measure(row, font) for row in rows)) > room and length > 1:
            length = max(1, min(length - 1, int(length * room / width)))
            rows = _wrap(whole, length, lines)
        above = (len(rows) - 1) * (1 if upward else 0.5)
        for index, row in enumerate(rows):
            self._figure.text(
                x,
                y + (index - above) * LEADING,
                row,
                transform=self._frame,
                fontproperties=font,
                color=colour,
                ha=align,
                va="center_baseline",
                rotation=turn,
                rotation_mode="anchor",
                parse_math=False,
                usetex=False,
                zorder=next(self._layers),
            )
        return width

    def box(self, box: Box, fill: str | tuple[float, ...], radius: float = 5) -> None:
        """A filled rectangle with round corners."""
        left, top, width, height = box
        corners = f"round,pad=0,rounding_size={min(radius, width / 2, height / 2):.3f}"
        self._add(FancyBboxPatch((left, top), width, height, corners, facecolor=fill, linewidth=0))

    def disc(self, x: float, y: float, radius: float, fill: str) -> None:
        """A disc with a white rim, which shows on any picture."""
        self._add(Circle((x, y), radius, facecolor=fill, edgecolor=PAPER, linewidth=1.5))

    def line(
        self, start: tuple[float, float], end: tuple[float, float], colour: str = RULE, width: float = 0.7
    ) -> None:
        """A straight line."""
        self._add(Line2D((start[0], end[0]), (start[1], end[1]), linewidth=width, color=colour, marker=""))

    def picture(self, image: Image.Image, box: Box) -> Box:
        """Centre an image in the box, undistorted and with round corners. Returns the place that it takes."""
        width, height = fit(image.size, box[2], box[3])
        left, top = box[0] + (box[2] - width) / 2, box[1] + (box[3] - height) / 2
        size = max(round(width * _ZOOM), 1), max(round(height * _ZOOM), 1)
        shown = image.convert("RGB").resize(size, Image.Resampling.LANCZOS)
        mask = Image.new("L", (size[0] * 3, size[1] * 3))
        ImageDraw.Draw(mask).rounded_rectangle((0, 0, mask.width - 1, mask.height - 1), 15 * _ZOOM, 255)
        shown.putalpha(mask.reduce(3))
        bottom = self._rows - round(top * _ZOOM) - size[1]
        self._figure.figimage(
            np.asarray(shown), round(left * _ZOOM), bottom, origin="upper", zorder=next(self._layers)
        )
        return left, top, width, height

    def png(self, subject: str = "concepts") -> bytes:
        """The finished page. Its metadata tells a later command whether it may be replaced."""
        file = io.BytesIO()
        self._canvas.print_png(file, metadata={"Software": "antehoc", "Source": subject})
        return file.getvalue()

    def _add(self, artist: Patch | Line2D) -> None:
        artist.set(transform=self._frame, zorder=next(self._layers))
        self._figure.add_artist(artist)

    def _measure(self, line: str, font: FontProperties) -> float:
        return self._canvas.get_renderer().get_text_width_height_descent(line, font, ismath=False)[0] / _ZOOM


def fit(size: tuple[int, int], width: float, height: float) -> tuple[float, float]:
    """The largest size of the same proportions within `width` and `height`."""
    scale = min(width / size[0], height / size[1])
    return size[0] * scale, size[1] * scale


def shorten(words: str, length: int) -> str:
    """At most `length` characters. The middle goes, because names often differ only in how they end."""
    if len(words) <= length:
        return words
    tail = (length - 1) // 3
    return f"{words[: length - 1 - tail]}…{words[len(words) - tail :]}"


def _wrap(words: str, length: int, lines: int) -> list[str]:
    """Unlike `textwrap`, this also breaks after the punctuation in names such as `wing_colour=brown`."""
    rows = re.findall(rf".{{1,{length}}}(?:$|(?= )|(?<=[ _:=/-]))|.{{{length}}}", words)
    if len(rows) > lines:
        rows[lines - 1 :] = [shorten("".join(rows[lines - 1 :]).strip(), length)]
    return [row.strip() for row in rows]
