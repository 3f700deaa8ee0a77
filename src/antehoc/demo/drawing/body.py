"""What all creatures have in common (body, limbs and face), with a species' parts put on."""

import random
from collections.abc import Collection

from PIL import Image

from antehoc.demo.drawing.parts import COATS, PAIRED, SINGLE, Palette
from antehoc.demo.drawing.pen import WHITE, XY, Pen, curve, mix


def draw_body(
    image: Image.Image, pen: Pen, parts: Collection[str], palette: Palette, rng: random.Random
) -> dict[str, XY]:
    """Draw a creature round the pen's origin; return the centre of each part, or of one of a pair."""
    centres = {name: draw(pen, palette, rng) for name, draw in SINGLE.items() if name in parts}
    for name, draw in PAIRED.items():
        if name in parts:
            centres[name] = draw(pen, palette, rng)
            draw(pen.at(side=-1), palette, rng)
    for side in (1, -1):
        foot = pen.at(rng.uniform(0.38, 0.5), 1.06, turn=rng.uniform(-0.45, 0.1), side=side)
        foot.blob(
            [(-0.2, -0.2), (0.1, -0.2), (0.3, 0.08), (0.1, 0.2), (-0.2, 0.16)], palette.shade, palette.ink
        )
        lift = rng.uniform(0.6, 1.1) if rng.random() < 0.7 else rng.uniform(-0.4, 0.2)
        arm = pen.at(0.86, 0.16, turn=lift, side=side)
        arm.stroke([(0, 0, 0.15), (0.22, 0.02, 0.135), (0.4, -0.02, 0.115)], palette.fur, palette.ink)
    centres |= _draw_trunk(image, pen, parts, palette, rng)
    _draw_face(pen.at(rng.uniform(-0.1, 0.1), rng.uniform(-0.34, -0.28)), palette, rng)
    return centres


def _draw_trunk(
    image: Image.Image, pen: Pen, parts: Collection[str], palette: Palette, rng: random.Random
) -> dict[str, XY]:
    brow, hip, top = rng.uniform(0.66, 0.8), rng.uniform(0.94, 1.06), rng.uniform(1, 1.1)
    right = [(brow * 0.85, -top * 0.8), ((brow + hip) * 0.53, -0.22), (hip, 0.42), (hip * 0.7, 0.94)]
    outline = curve([(0, -top), *right, (0, 1.08), *[(-x, y) for x, y in reversed(right)]], closed=True)
    pen.shape(outline, palette.shade, palette.ink)

    # Shading and coat are painted on a sheet of their own, which is then cut to the outline.
    pixels = pen.pixels(outline).astype(int)
    (left, upper), (width, height) = pixels.min(0).tolist(), (pixels.max(0) - pixels.min(0) + 2).tolist()
    sheet, mask = Image.new("RGB", (width, height), palette.shade), Image.new("L", (width, height))
    pen.onto(mask, (left, upper)).shape(outline, (255,))
    brush = pen.onto(sheet, (left, upper))
    brush.shape(outline * 0.97 + (-0.1, -0.1), palette.fur)
    brush.oval(
        0, 0.68, (rng.uniform(0.56, 0.68), rng.uniform(0.42, 0.5)), mix(palette.fur, palette.light, 0.8)
    )
    brush.at(-0.42, 0.27 - top, turn=-0.65).oval(0, 0, (0.17, 0.065), palette.light)
    centres = {name: draw(brush, palette, rng) for name, draw in COATS.items() if name in parts}
    image.paste(sheet, (left, upper), mask)
    return {name: (x + left, y + upper) for name, (x, y) in centres.items()}


def _draw_face(pen: Pen, palette: Palette, rng: random.Random) -> None:
    apart, radius = rng.uniform(0.31, 0.38), rng.uniform(0.17, 0.22)
    gaze = rng.uniform(-0.04, 0.04), rng.uniform(-0.02, 0.03)
    mood = rng.choices(["round", "button", "wink", "glad"], [6, 3, 1, 1])[0]
    for side in (1, -1):
        pen.oval(side * (apart + 0.22), 0.26, (0.14, 0.085), (255, 105, 140, 130))
        eye = pen.at(side * apart, 0)
        if mood == "glad" or (mood == "wink" and side == 1):
            arch = [(-0.14, 0.05, 0.03), (-0.07, -0.05, 0.038), (0.07, -0.05, 0.038), (0.14, 0.05, 0.03)]
            eye.stroke(arch, palette.ink)
            continue
        if mood == "round":
            eye.oval(0, 0, (radius, radius * 1.1), WHITE)
        pupil = eye.at(*gaze, scale=radius * 0.72)
        pupil.oval(0, 0, (1, 1.14), palette.ink)
        pupil.oval(-0.3, -0.42, 0.38, WHITE)
        pupil.oval(0.38, 0.45, 0.17, WHITE)

    mouth = pen.at(0, 0.26, turn=rng.uniform(-0.12, 0.12), scale=rng.uniform(0.85, 1.15))
    if rng.random() < 0.5:
        mouth.blob(
            [(-0.16, -0.01), (0, 0), (0.16, -0.01), (0.11, 0.16), (0, 0.21), (-0.11, 0.16)], palette.ink
        )
        mouth.oval(0, 0.135, (0.08, 0.05), (255, 125, 145))
    else:
        if rng.random() < 0.5:
            mouth.stroke([(0.075, 0.08, 0.045), (0.08, 0.16, 0.028)], WHITE)
        smile = [(-0.16, 0, 0.022), (-0.07, 0.07, 0.03), (0.07, 0.07, 0.03), (0.16, 0, 0.022)]
        mouth.stroke(smile, palette.ink)
