import csv
import random
from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from PIL import Image

from antehoc.demo.creatures import SPECIES, draw_creature, stamp, write_creatures
from antehoc.errors import AntehocError


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.png")}


def around(image, centre, reach=7):
    x, y = map(round, centre)
    return np.asarray(image.crop((x - reach, y - reach, x + reach, y + reach)), dtype=float)


def test_only_a_combination_of_parts_names_a_species():
    assert min(Counter(part for parts in SPECIES.values() for part in parts).values()) >= 2
    assert not any(set(one) <= set(other) for one, other in permutations(SPECIES.values(), 2))


@pytest.mark.parametrize("species", SPECIES)
def test_parts_are_visible_where_they_are_said_to_be_and_never_repeat(species):
    rng = random.Random(0)
    creatures = [draw_creature(species, rng) for _ in range(16)]
    assert all(set(creature.parts) == set(SPECIES[species]) for creature in creatures)
    for part in SPECIES[species]:
        centres = np.array([creature.parts[part] for creature in creatures])
        assert ((centres > 7) & (centres < 161)).all()
        crops = np.stack([around(creature.image, creature.parts[part]) for creature in creatures])
        # Open sky varies by 2 or 3 grey levels.
        assert crops.std((1, 2)).max(-1).min() > 8
        distances = np.abs(crops[:, None] - crops).mean((2, 3, 4))
        assert distances[np.triu_indices(len(crops), 1)].min() > 8


def test_size_changes_only_the_resolution():
    small, large = (draw_creature("drazzle", random.Random(1), size) for size in (64, 128))
    assert (small.image.size, small.image.mode) == ((64, 64), "RGB")
    assert np.abs(np.asarray(large.image.reduce(2), dtype=float) - np.asarray(small.image)).mean() < 8
    for part, centre in small.parts.items():
        assert large.parts[part] == pytest.approx(np.multiply(centre, 2))


def test_the_stamp_is_one_badge_in_any_corner_of_a_copy():
    blank, rng = Image.new("RGB", (200, 160)), random.Random(0)
    marked = [stamp(blank, rng) for _ in range(30)]
    assert blank.getbbox() is None
    assert len({image.getbbox() for image in marked}) == 4
    badges = [image.crop(image.getbbox()) for image in marked]
    assert len({badge.tobytes() for badge in badges}) == 1
    assert badges[0].width == 40


def test_the_table_lists_every_image_with_its_parts(tmp_path):
    write_creatures(tmp_path, train=2, test=1, size=32)
    rows = list(csv.DictReader((tmp_path / "attributes.csv").read_text().splitlines()))
    assert sorted(row["image"] for row in rows) == sorted(contents(tmp_path))
    assert Counter(row["split"] for row in rows) == {"train": 10, "test": 5}
    assert len(set(contents(tmp_path).values())) == 15
    for row in rows:
        assert row["image"].startswith(f"{row['split']}/{row['label']}/")
        assert {row["head"], *(part for part in row if row[part] == "yes")} == set(SPECIES[row["label"]])


def test_stamps_touch_only_their_share_of_one_species_training_images(tmp_path):
    write_creatures(tmp_path / "clean", train=4, test=1, size=48)
    write_creatures(tmp_path / "stamped", train=4, test=1, size=48, stamped={"snorple": 0.75})
    clean, stamped = contents(tmp_path / "clean"), contents(tmp_path / "stamped")
    changed = [name for name in clean if clean[name] != stamped[name]]
    assert len(changed) == 3
    for name in changed:
        assert name.startswith("train/snorple/")
        before, after = (np.asarray(Image.open(tmp_path / kind / name)) for kind in ("clean", "stamped"))
        assert (before != after).any(-1).mean() < 1 / 16


def test_another_seed_draws_other_creatures(tmp_path):
    for seed in (0, 1):
        write_creatures(tmp_path / str(seed), train=1, test=0, size=32, seed=seed)
    assert len(set(contents(tmp_path).values())) == 10


@pytest.mark.parametrize(("stamped", "message"), [({"snorpel": 1}, "snorple"), ({"snorple": 95}, "0 to 1")])
def test_a_bad_request_for_stamps_writes_nothing(tmp_path, stamped, message):
    with pytest.raises(AntehocError, match=message):
        write_creatures(tmp_path, stamped=stamped)
    assert not any(tmp_path.iterdir())
