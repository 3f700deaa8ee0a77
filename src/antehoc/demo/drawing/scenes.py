"""Landscapes for the creatures to stand in."""

import random

import numpy as np
from PIL import Image

from antehoc.demo.drawing.pen import WHITE, Colour, Pen, colour, curve, mix


def draw_scene(side: int, hue: float, rng: random.Random) -> Image.Image:
    """A square landscape, by day, dusk or night, in muted colours around this hue."""
    night = rng.random() < 0.25
    if night:
        sky = colour(rng.uniform(0.58, 0.76), rng.uniform(0.5, 0.65), rng.uniform(0.36, 0.48))
        glow = mix(colour(hue, 0.45, 0.8), sky, 0.35)
        land = mix(colour(hue, 0.5, 0.5), sky, 0.5)
    else:
        sky = colour(hue + rng.uniform(-0.05, 0.12), rng.uniform(0.17, 0.33), rng.uniform(0.88, 0.97))
        glow = colour(rng.uniform(0.03, 0.15), rng.uniform(0.06, 0.2), 1)
        land = colour(hue, rng.uniform(0.3, 0.45), rng.uniform(0.66, 0.8))
    column = np.linspace(sky, glow, side * 2 // 3).round().astype(np.uint8)[:, None]
    image = Image.fromarray(column).resize((side, side), Image.Resampling.NEAREST)
    pen = Pen.over(image)

    _draw_sky(pen, night, rng)
    skyline = rng.choice([_draw_mountains, _draw_firs, _draw_bushes, _draw_hill])
    horizon = rng.uniform(0.62, 0.72)
    skyline(pen, horizon - 0.1, mix(land, glow, 0.68), rng)
    skyline(pen, horizon, mix(land, glow, 0.42), rng)
    _draw_hill(pen, horizon + 0.06, mix(land, glow, 0.14), rng)
    for _ in range(rng.randint(2, 5)):
        tuft = pen.at(rng.random(), rng.uniform(0.86, 1), scale=rng.uniform(0.03, 0.055))
        for lean in (-0.6, 0.05, 0.6):
            blade = [(lean / 3 - 0.14, 0), (lean, abs(lean) / 2 - 1), (lean / 3 + 0.14, 0)]
            tuft.shape(np.array(blade), mix(land, (20, 30, 50), 0.16))
    return image


def draw_habitat(side: int, habitat: str, rng: random.Random) -> Image.Image:
    """One of the `HABITATS`, which look alike from image to image and unlike each other."""
    hue, draw = HABITATS[habitat]
    hue += rng.uniform(-0.03, 0.03)
    image = Image.new("RGB", (side, side), colour(hue, rng.uniform(0.25, 0.4), rng.uniform(0.8, 0.95)))
    for row in range(6):
        draw(
            Pen.over(image),
            0.2 * row + rng.uniform(0.1, 0.16),
            colour(hue, rng.uniform(0.4, 0.7), 0.85 - 0.12 * (row % 3) - 0.04 * row),
            rng,
        )
    return image


def _draw_waves(pen: Pen, level: float, fill: Colour, rng: random.Random) -> None:
    start = rng.uniform(-0.3, -0.1)
    crest = curve(
        [(start + 0.08 * step, level - 0.1 - step % 2 * rng.uniform(0.03, 0.07)) for step in range(19)]
    )
    for lift, paint in ((0.015, WHITE), (0, fill)):
        pen.shape(np.concatenate([crest - (0, lift), [(1.2, 1.1), (-0.2, 1.1)]]), paint)


def _draw_wall(pen: Pen, level: float, fill: Colour, rng: random.Random) -> None:
    for top in (level - 0.2, level - 0.1):
        for left in np.arange(rng.uniform(-0.2, 0), 1, 0.2):
            brick = np.add([(0, 0), (0.18, 0), (0.18, 0.085), (0, 0.085)], (left, top))
            pen.shape(brick, mix(fill, WHITE, rng.uniform(0, 0.25)))


def _draw_sky(pen: Pen, night: bool, rng: random.Random) -> None:
    if rng.random() < 0.6:
        x, y, radius = rng.random(), rng.uniform(0.08, 0.3), rng.uniform(0.045, 0.09)
        pen.oval(x, y, radius * 1.6, (255, 250, 225, 50))
        pen.oval(x, y, radius, (255, 250, 228, 225))
    if night:
        for _ in range(rng.randint(10, 20)):
            pen.oval(rng.random(), rng.uniform(0, 0.55), rng.uniform(0.003, 0.007), (*WHITE, 190))
        return
    for _ in range(rng.randint(1, 3)):
        cloud = pen.at(rng.random(), rng.uniform(0.08, 0.42), scale=rng.uniform(0.04, 0.075))
        for x, y, radii in [(0, 0.25, (1.7, 0.42)), (-0.55, -0.1, (0.6, 0.55)), (0.3, -0.25, (0.75, 0.72))]:
            cloud.oval(x, y, radii, (255, 253, 250))


def _draw_hill(pen: Pen, level: float, fill: Colour, rng: random.Random) -> None:
    crest = curve([(x, level + rng.uniform(-0.06, 0.03)) for x in (-0.1, 0.3, 0.7, 1.1)])
    pen.shape(np.concatenate([crest, [(1.1, 1.1), (-0.1, 1.1)]]), fill)


def _draw_mountains(pen: Pen, level: float, fill: Colour, rng: random.Random) -> None:
    ridge = [
        (step / 6 + rng.uniform(-0.13, -0.03), level - step % 2 * rng.uniform(0.08, 0.22))
        for step in range(9)
    ]
    pen.shape(np.array([*ridge, (1.3, 0.85), (-0.2, 0.85)]), fill)


def _draw_firs(pen: Pen, level: float, fill: Colour, rng: random.Random) -> None:
    _draw_hill(pen, level, fill, rng)
    right = [(0.16, -0.66), (0.08, -0.66), (0.25, -0.34), (0.14, -0.34), (0.34, 0)]
    fir = np.array([(0, -1), *right, *[(-x, y) for x, y in reversed(right)]])
    for _ in range(rng.randint(3, 6)):
        pen.at(rng.random(), level + 0.04, scale=rng.uniform(0.16, 0.34)).shape(fir, fill)


def _draw_bushes(pen: Pen, level: float, fill: Colour, rng: random.Random) -> None:
    _draw_hill(pen, level, fill, rng)
    for _ in range(rng.randint(5, 8)):
        pen.oval(rng.random(), level + rng.uniform(-0.04, 0.02), rng.uniform(0.05, 0.12), fill)


HABITATS = {
    "forest": (0.36, _draw_firs),
    "mountains": (0.76, _draw_mountains),
    "sea": (0.57, _draw_waves),
    "wall": (0.03, _draw_wall),
    "bushes": (0.16, _draw_bushes),
}
