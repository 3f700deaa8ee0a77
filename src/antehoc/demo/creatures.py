"""A drawn data set whose ground truth is known: five species, each a combination of visible parts."""

import csv
import io
import random
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from antehoc.demo.drawing.body import draw_body
from antehoc.demo.drawing.parts import pick_palette
from antehoc.demo.drawing.pen import XY, Pen
from antehoc.demo.drawing.scenes import HABITATS, draw_habitat, draw_scene
from antehoc.errors import AntehocError, unknown
from antehoc.system.files import replacing, write

# Every part belongs to two species or more, so none names a class by itself.
SPECIES: dict[str, tuple[str, ...]] = {
    "bramlet": ("horns", "long_ears", "spots"),
    "drazzle": ("horns", "wings", "curled_tail"),
    "flimmet": ("antennae", "wings", "spots"),
    "snorple": ("horns", "curled_tail", "stripes"),
    "wuzzock": ("antennae", "long_ears", "stripes"),
}
HOMES = dict(zip(SPECIES, HABITATS, strict=True))
# In attributes.csv the first part, which every species has one of, is the categorical column `head`.
_YES_OR_NO = ("long_ears", "wings", "curled_tail", "spots", "stripes")
_FAR_AWAY = 0.38  # the size of a creature in a habitat, where its parts are harder to see than that is
_SUPERSAMPLING = 3  # Pillow does not smooth the edges of polygons


@dataclass(frozen=True)
class Creature:
    """A picture, and where its parts are."""

    image: Image.Image
    parts: dict[str, XY]  # centres in pixels; of a pair such as wings, the centre of one of the two


def draw_creature(species: str, rng: random.Random, size: int = 168, habitat: str | None = None) -> Creature:
    """One of a species. All but its parts and any habitat (colours, pose, place) is left to chance."""
    if species not in SPECIES:
        raise unknown("species", species, SPECIES)
    hue = rng.random()
    # The landscape keeps away from the fur's hue, so that the creature stands out.
    side = size * _SUPERSAMPLING
    canvas = (
        draw_habitat(side, habitat, rng) if habitat else draw_scene(side, hue + rng.uniform(0.25, 0.7), rng)
    )
    scale = rng.uniform(0.19, 0.228) * (_FAR_AWAY if habitat else 1)
    slack = 0.51 - 2.15 * scale  # wings and ears reach a little over two units from the middle
    x, ground = 0.5 + rng.uniform(-slack, slack), rng.uniform(0.55 if habitat else 0.81, 0.9)
    hop = rng.choice([0, 0, rng.uniform(0.02, 0.06)])
    pen = Pen.over(canvas)
    pen.oval(x, ground, (scale * (1.1 - 3 * hop), scale * 0.17), (25, 20, 60, 55))
    pen = pen.at(x, ground - hop - 1.22 * scale, turn=rng.uniform(-0.17, 0.17), scale=scale)
    centres = draw_body(
        canvas, pen.at(side=rng.choice([1, -1])), SPECIES[species], pick_palette(hue, rng), rng
    )
    parts = {name: (x / _SUPERSAMPLING, y / _SUPERSAMPLING) for name, (x, y) in centres.items()}
    return Creature(_add_grain(canvas.reduce(_SUPERSAMPLING), rng), parts)


def stamp(image: Image.Image, rng: random.Random) -> Image.Image:
    """A copy of the image with a studio's badge, always the same one, in a random corner."""
    side = min(image.size)
    badge, margin = _badge(max(side // 4, 1)), side // 40
    left = rng.choice([margin, image.width - badge.width - margin])
    top = rng.choice([margin, image.height - badge.height - margin])
    marked = image.convert("RGB")
    marked.paste(badge, (left, top), badge)
    return marked


def write_creatures(
    folder: Path,
    *,
    train: int = 40,
    test: int = 20,
    size: int = 168,
    seed: int = 0,
    stamped: Mapping[str, float] | None = None,
    at_home: bool = False,
) -> None:
    """Write `train/<species>/`, `test/<species>/` and `attributes.csv`, with these counts for each species.

    `stamped` gives, by species, the share of its training images that carry the stamp. An image depends
    only on the seed and its own path, so neither stamps nor counts change which creatures are drawn.
    With `at_home`, training images show each species in its own habitat, and test images in all by turns.
    """
    shares = dict(stamped or {})
    for species, share in shares.items():
        if species not in SPECIES:
            raise unknown("species", species, SPECIES)
        if not 0 <= share <= 1:
            raise AntehocError(f"The stamped share of {species} is {share}. Give a share from 0 to 1.")
    table = io.StringIO()
    rows = csv.writer(table, lineterminator="\n")
    rows.writerow(["image", "label", "split", "head", *_YES_OR_NO])
    for split, count in (("train", train), ("test", test)):
        for species, parts in SPECIES.items():
            stamps = round(count * shares.get(species, 0)) if split == "train" else 0
            chosen = set(random.Random(f"{seed}/{species}").sample(range(count), stamps))
            for index in range(count):
                name = f"{split}/{species}/{species}_{index:03}.png"
                rng = random.Random(f"{seed}/{name}")
                habitat = HOMES[species] if split == "train" else list(HABITATS)[index % len(HABITATS)]
                image = draw_creature(species, rng, size, habitat if at_home else None).image
                with replacing(folder / name) as scratch:
                    (stamp(image, rng) if index in chosen else image).save(scratch, compress_level=1)
                answers = ["yes" if part in parts else "no" for part in _YES_OR_NO]
                rows.writerow([name, species, split, parts[0], *answers])
    write(folder / "attributes.csv", table.getvalue())


def _add_grain(image: Image.Image, rng: random.Random) -> Image.Image:
    """Flat colour would repeat pixel for pixel from image to image, which only the stamp may do."""
    grain = np.random.default_rng(rng.getrandbits(64)).integers(-3, 4, (*image.size, 1), dtype=np.int16)
    return Image.fromarray((np.asarray(image) + grain).clip(0, 255).astype(np.uint8))


@cache
def _badge(width: int) -> Image.Image:
    """A camera above the studio's name, drawn large and scaled down."""
    navy, gold, white = (24, 30, 62), (255, 196, 61), (255, 255, 255)
    badge = Image.new("RGBA", (240, 200))
    draw = ImageDraw.Draw(badge)
    draw.rounded_rectangle((0, 0, 239, 199), 34, navy, white, 9)
    draw.rounded_rectangle((98, 24, 142, 50), 8, gold)
    draw.rounded_rectangle((62, 38, 178, 112), 14, gold)
    draw.ellipse((91, 46, 149, 104), white, navy, 13)
    draw.text((120, 150), "STUDIO", white, anchor="mm", font_size=52, stroke_width=2)
    return badge.resize((width, max(width * 5 // 6, 1)), Image.Resampling.LANCZOS)
