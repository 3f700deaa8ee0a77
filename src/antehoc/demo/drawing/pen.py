"""Smooth, outlined shapes on a Pillow image, in coordinates that can be moved, turned and mirrored."""

import colorsys
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

Colour = tuple[int, ...]  # RGB, or RGBA to let what is beneath show through
XY = tuple[float, float]  # y grows downward
Points = NDArray[np.float64]  # (points, 2)

WHITE = (255, 255, 255)
LINE = 0.036  # the width of outlines, in the pen's units
_TURN = np.linspace(0, math.tau, 36, endpoint=False)
_CIRCLE = np.stack([np.cos(_TURN), np.sin(_TURN)], 1)


def colour(hue: float, saturation: float, value: float) -> Colour:
    """RGB from HSV; the hue wraps around at 1."""
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(hue % 1, saturation, value))


def mix(first: Colour, second: Colour, share: float) -> Colour:
    """`first` with this share of `second` stirred in."""
    return tuple(round(a + (b - a) * share) for a, b in zip(first, second, strict=True))


def curve(knots: Sequence[Sequence[float]], *, closed: bool = False) -> Points:
    """A smooth line through the knots. Further columns, such as a width, are interpolated along."""
    return _spline_weights(len(knots), closed) @ np.array(knots, dtype=np.float64)


@cache
def _spline_weights(count: int, closed: bool) -> Points:
    """Catmull-Rom interpolation as a matrix, so that a curve costs one product."""
    basis = np.array([[0, 2, 0, 0], [-1, 0, 1, 0], [2, -5, 4, -1], [-1, 3, -3, 1]]) / 2
    span = np.vander(np.arange(7) / 7, 4, increasing=True) @ basis
    knots = np.eye(count)
    padded = np.pad(knots, ((1, 2), (0, 0)), "wrap" if closed else "edge")
    spans = [span @ padded[start : start + 4] for start in range(count if closed else count - 1)]
    return np.concatenate(spans if closed else [*spans, knots[-1:]])


def _normals(points: Points, *, closed: bool) -> Points:
    before, after = (points[-1:], points[:1]) if closed else (points[:1], points[-1:])
    padded = np.concatenate([before, points, after])
    along = padded[2:] - padded[:-2]
    return along[:, ::-1] * (1, -1) / (np.hypot(along[:, :1], along[:, 1:]) + 1e-9)


@dataclass(frozen=True)
class Pen:
    """Draws on an image in a frame of its own."""

    draw: ImageDraw.ImageDraw
    axes: Points  # (2, 2): one unit of x and one of y, in pixels
    origin: Points  # (2,), in pixels

    @classmethod
    def over(cls, image: Image.Image) -> Self:
        """A pen for which a square image reaches from 0 to 1."""
        return cls(ImageDraw.Draw(image, "RGBA"), np.eye(2) * image.width, np.zeros(2))

    def onto(self, image: Image.Image, corner: XY) -> Self:
        """The same frame on a smaller image whose top left lies at this pixel of the present one."""
        return replace(self, draw=ImageDraw.Draw(image), origin=self.origin - corner)

    def at(self, x: float = 0, y: float = 0, *, turn: float = 0, scale: float = 1, side: int = 1) -> Self:
        """A frame at (x, y), turned clockwise in radians. `side=-1` mirrors all of that."""
        cos, sin = scale * math.cos(turn), scale * math.sin(turn)
        axes = np.array([[side * cos, sin], [-side * sin, cos]]) @ self.axes
        return type(self)(self.draw, axes, self.pixels(np.array([side * x, y])))

    def pixels(self, points: Points) -> Points:
        """Where these points of the frame lie on the image."""
        return points @ self.axes + self.origin

    def locate(self, x: float, y: float) -> XY:
        """Where one point of the frame lies on the image."""
        across, down = self.pixels(np.array([x, y])).tolist()
        return across, down

    def shape(self, points: Points, fill: Colour, ink: Colour | None = None) -> None:
        """Fill a closed line. Only a clockwise one takes an outline in `ink`."""
        if ink:
            # A swollen copy underneath is many times quicker than Pillow's wide lines with round joints.
            self.shape(points + LINE * _normals(points, closed=True), ink)
        self.draw.polygon(self.pixels(points).ravel().tolist(), fill)

    def blob(self, knots: Sequence[XY], fill: Colour, ink: Colour | None = None) -> None:
        """A smooth shape through clockwise knots."""
        self.shape(curve(knots, closed=True), fill, ink)

    def oval(self, x: float, y: float, radii: float | XY, fill: Colour, ink: Colour | None = None) -> None:
        """A circle or an ellipse."""
        if ink:
            self.shape(_CIRCLE * np.add(radii, LINE) + (x, y), ink)
        self.shape(_CIRCLE * radii + (x, y), fill)

    def stroke(self, knots: Sequence[Sequence[float]], fill: Colour, ink: Colour | None = None) -> None:
        """A brush stroke with round ends through knots of (x, y, half its width)."""
        line = curve(knots)
        spine, normals = line[:, :2], _normals(line[:, :2], closed=False)
        cos, sin = _CIRCLE[3:18:3, :1], _CIRCLE[3:18:3, 1:]
        for paint, swell in [(ink, LINE), (fill, 0)] if ink else [(fill, 0)]:
            reach = normals * (line[:, 2:] + swell)
            end = spine[-1] + cos * reach[-1] + sin * reach[-1, ::-1] * (-1, 1)
            start = spine[0] - cos * reach[0] - sin * reach[0, ::-1] * (-1, 1)
            self.shape(np.concatenate([spine + reach, end, (spine - reach)[::-1], start]), paint)
