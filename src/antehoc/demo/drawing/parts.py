"""The parts that tell species apart. Each draws itself and returns its centre on the image, in pixels.

The body reaches from about -1 to 1 in both directions. A part that comes in pairs draws the right one.
"""

import math
import random
from dataclasses import dataclass

from antehoc.demo.drawing.pen import WHITE, XY, Colour, Pen, colour, mix


@dataclass(frozen=True)
class Palette:
    """One creature's colours."""

    fur: Colour
    shade: Colour
    light: Colour
    accent: Colour
    horn: Colour
    marking: Colour
    ink: Colour


def pick_palette(hue: float, rng: random.Random) -> Palette:
    """Colours that go with fur of this hue."""
    # Bright greens and magentas glare, so they are toned down.
    glare = math.sin(math.tau * (hue - 0.1)) ** 2
    fur = colour(hue, rng.uniform(0.45, 0.68) - 0.1 * glare, rng.uniform(0.95, 1) - 0.12 * glare)
    deep = colour(hue + rng.uniform(-0.06, 0.06), rng.uniform(0.62, 0.8), rng.uniform(0.42, 0.56))
    return Palette(
        fur=fur,
        shade=mix(fur, deep, 0.27),
        light=mix(fur, (255, 252, 240), 0.62),
        accent=colour(hue + rng.choice([-1, 1]) * rng.uniform(0.14, 0.45), rng.uniform(0.42, 0.62), 0.96),
        horn=colour(rng.uniform(0.05, 0.15), rng.uniform(0.08, 0.62), rng.uniform(0.88, 1)),
        marking=deep,
        ink=mix(deep, (30, 20, 50), 0.72),
    )


def horn(pen: Pen, palette: Palette, rng: random.Random) -> XY:
    """A ridged horn that bends inward."""
    pen = pen.at(0.4, -0.82, turn=rng.uniform(-0.12, 0.08), scale=rng.uniform(0.92, 1.1))
    hook = rng.uniform(0.02, 0.18)
    knots = [(0, 0, 0.23), (0.2, -0.33, 0.19), (0.25, -0.66, 0.115), (hook, -0.98, 0.012)]
    pen.stroke(knots, palette.horn, palette.ink)
    ridge = mix(palette.horn, (150, 85, 50), 0.55)
    for x, y, reach, turn in [(0.145, -0.22, 0.19, 0.5), (0.225, -0.41, 0.16, 0.28), (0.255, -0.6, 0.12, 0)]:
        ring = [(-reach, -0.02, 0.012), (0, 0.02, 0.03), (reach, -0.02, 0.012)]
        pen.at(x, y, turn=turn).stroke(ring, ridge)
    return pen.locate(0.22, -0.48)


def antenna(pen: Pen, palette: Palette, rng: random.Random) -> XY:
    """A thin stalk with a shiny bobble."""
    pen = pen.at(0.2, -0.9, turn=rng.uniform(-0.12, 0.16), scale=rng.uniform(0.9, 1.08))
    x, y, radius = rng.uniform(0.24, 0.36), -0.8, rng.uniform(0.17, 0.21)
    pen.stroke([(0, 0, 0.05), (rng.uniform(0, 0.08), -0.42, 0.04), (x, y, 0.035)], palette.ink)
    pen.oval(x, y, radius + 0.13, (*mix(palette.accent, WHITE, 0.5), 90))
    pen.oval(x, y, radius, palette.accent, palette.ink)
    pen.oval(x - 0.055, y - 0.06, radius * 0.33, mix(palette.accent, WHITE, 0.85))
    return pen.locate(x, y)


def long_ear(pen: Pen, palette: Palette, rng: random.Random) -> XY:
    """A rabbit's ear, held out sideways to leave room for horns or antennae."""
    pen = pen.at(0.62, -0.52, turn=rng.uniform(0.85, 1.3), scale=rng.uniform(0.92, 1.06))
    flop, width = rng.uniform(0, 0.22), rng.uniform(0.27, 0.33)
    outer = [(0, 0, 0.14), (-0.04, -0.45, width * 0.9), (flop / 3, -0.85, width), (flop, -1.22, 0.12)]
    pen.stroke(outer, palette.fur, palette.ink)
    inner = [(-0.02, -0.25, 0.03), (-0.03, -0.52, width * 0.48), (flop / 3, -0.85, width * 0.55)]
    pen.stroke([*inner, (flop * 0.85, -1.14, 0.05)], mix((255, 150, 175), WHITE, rng.uniform(0.15, 0.5)))
    return pen.locate(0, -0.78)


def wing(pen: Pen, palette: Palette, rng: random.Random) -> XY:
    """A fan of feathers."""
    pen = pen.at(0.74, -0.02, turn=rng.uniform(-0.22, 0.05), scale=rng.uniform(0.92, 1.06))
    spread = rng.uniform(0.27, 0.33)
    for reach, fill in [(1, mix(palette.accent, WHITE, 0.12)), (0.6, mix(palette.accent, WHITE, 0.82))]:
        for rank in (3, 2, 1, 0):
            feather = pen.at(turn=-0.72 + spread * rank)
            length = reach * (1.3 - 0.15 * rank)
            knots = [(0, 0, 0.08), (0.62 * length, 0.03, 0.09 + 0.07 * reach), (length, -0.1 * reach, 0.085)]
            feather.stroke(knots, fill, palette.ink if reach == 1 else mix(palette.accent, palette.ink, 0.45))
    return pen.locate(0.72, -0.28)


def curled_tail(pen: Pen, palette: Palette, rng: random.Random) -> XY:
    """A chameleon's spiral."""
    pen = pen.at(0.72, 0.72, turn=rng.uniform(0.02, 0.2), scale=rng.uniform(0.92, 1.06))
    knots = [(0, 0, 0.2), (0.38, 0.22, 0.16)]
    for step in range(rng.randint(10, 12)):
        angle, radius = 1.5 - 0.85 * step, 0.45 - 0.035 * step
        knots.append(
            (0.85 + radius * math.cos(angle), -0.14 + radius * math.sin(angle), 0.125 - 0.007 * step)
        )
    pen.stroke(knots, palette.fur, palette.ink)
    pen.stroke([(x, y, width * 0.3) for x, y, width in knots[1:]], palette.light)
    return pen.locate(0.85, -0.12)


def spots(pen: Pen, palette: Palette, rng: random.Random) -> XY:
    """Round spots over the belly, with a few small ones on the brow."""
    pen = pen.at(rng.uniform(-0.12, 0.12), rng.uniform(-0.02, 0.05), turn=rng.uniform(-0.12, 0.12))
    belly = [
        (-0.82, 0.28),
        (-0.4, 0.42),
        (0.42, 0.4),
        (0.84, 0.26),
        (-0.62, 0.78),
        (0.02, 0.52),
        (0.64, 0.76),
    ]
    for x, y in [*belly, (-0.2, 0.88), (0.24, 0.9)]:
        pen.oval(x + rng.gauss(0, 0.025), y + rng.gauss(0, 0.025), rng.uniform(0.105, 0.17), palette.marking)
    for x, y in [(-0.26, -0.8), (0.02, -0.88), (0.27, -0.78)]:
        pen.oval(x + rng.gauss(0, 0.02), y + rng.gauss(0, 0.02), rng.uniform(0.05, 0.09), palette.marking)
    return pen.locate(0, 0.58)


def stripes(pen: Pen, palette: Palette, rng: random.Random) -> XY:
    """Bands round the belly."""
    top, gap, sag = rng.uniform(0.3, 0.36), rng.uniform(0.25, 0.29), rng.uniform(0.14, 0.28)
    for band in range(3):
        y, width = top + band * gap, rng.uniform(0.058, 0.078)
        knots = [(x, y - sag * x * x + rng.gauss(0, 0.008), width) for x in (-1.2, -0.6, 0, 0.6, 1.2)]
        pen.stroke(knots, palette.marking)
    return pen.locate(0, 0.58)


# Parts behind the body stand in the order in which they are drawn.
SINGLE = {"curled_tail": curled_tail}
PAIRED = {"wings": wing, "long_ears": long_ear, "horns": horn, "antennae": antenna}
COATS = {"spots": spots, "stripes": stripes}
