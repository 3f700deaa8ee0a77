import io
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw

from antehoc.config import DataOptions
from antehoc.data.checking import check
from antehoc.data.heldout import new_test_split
from antehoc.data.images import parallel
from antehoc.data.images.fingerprints import content_key
from antehoc.data.readers.sources import read_dataset
from antehoc.data.splits import assign_splits
from antehoc.errors import AntehocError


def noted(dataset, kind):
    return [note.subject for note in dataset.notes if note.kind == kind]


def test_unreadable_files_and_the_classes_they_empty_are_left_out(tree, photo, listed):
    root = tree("a/1.png", "b/empty.png", "c/1.png")
    (root / "b/empty.png").write_bytes(b"")
    photo(9, (200, 200)).save(cut := root / "a/cut.jpg")
    cut.write_bytes(cut.read_bytes()[:-2000])
    dataset = check(read_dataset(root))
    assert listed(dataset) == {"a/1.png": ("a", ""), "c/1.png": ("c", "")}
    assert (noted(dataset, "skipped"), noted(dataset, "warning")) == (["a/cut.jpg", "b/empty.png"], ["b"])
    assert [picture.key for picture in dataset.pictures] == sorted(map(content_key, dataset.pictures))


def test_nothing_readable_is_an_error():
    with pytest.raises(AntehocError, match="None of the images"):
        check(read_dataset(([b"no"], ["a"])))


def test_copies_share_a_group(tree, photo):
    root = tree(*(f"a/{number}.png" for number in range(30)))
    original = photo(99, (300, 220))
    original.save(root / "a/x.png")
    shutil.copy(root / "a/x.png", root / "a/x_copy.png")
    original.save(root / "a/x_lossy.jpg", quality=60)
    original.resize((150, 110)).save(root / "a/x_small.webp")
    exif = Image.Exif()
    exif[0x0112] = 6
    original.rotate(90, expand=True).save(root / "a/x_turned.jpg", exif=exif)
    dataset = check(read_dataset(root))
    groups = {group for p, group in zip(dataset.pictures, dataset.groups, strict=True) if "x" in p.name}
    assert (len(groups), len(set(dataset.groups)), len(noted(dataset, "duplicate"))) == (1, 31, 4)


def test_a_training_photo_is_kept_out_of_val_and_test(tree, photo):
    root = tree("train/a/1.png", "train/b/1.png", "val/a/1.png", "test/a/1.png")
    photo(0).save(root / "test/a/leak.jpg", quality=90)
    shutil.copy(root / "val/a/1.png", root / "test/a/from_val.png")
    dataset = check(read_dataset(root))
    assert sorted(noted(dataset, "leak")) == ["test/a/from_val.png", "test/a/leak.jpg"]
    assert [picture.name for picture in dataset.split("test").pictures] == ["test/a/1.png"]


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_similar_images_are_not_duplicates(tmp_path, photo, suffix):
    (folder := tmp_path / "a").mkdir()
    for step in range(8):
        Image.new("RGB", (64, 64), (100 + 3 * step,) * 3).save(folder / f"flat{step}.{suffix}")
        for ground, image in enumerate((Image.new("RGB", (64, 64), "grey"), photo(0, (64, 64)))):
            for shape in ("ellipse", "rectangle"):
                drawn = image.copy()
                getattr(ImageDraw.Draw(drawn), shape)((20 + step, 20, 30 + step, 30), fill="white")
                drawn.save(folder / f"{shape}{ground}{step}.{suffix}")
    assert check(read_dataset(tmp_path)).notes == ()


def test_a_group_across_the_users_splits_is_reported(tree):
    dataset = read_dataset(tree("train/a/1.png", "test/a/1.png"))
    assert noted(check(replace(dataset, groups=np.zeros(2, np.int64))), "warning") == ["test/a/1.png"]


def test_neither_file_order_nor_worker_processes_change_the_result(tree, monkeypatch):
    root = tree(*(f"{number % 2}/{number}.png" for number in range(8)))
    (root / "0/0.png").write_bytes(b"")
    dataset = read_dataset(root)
    first = check(dataset)
    monkeypatch.setattr(parallel, "FOR_PROCESSES", 4)
    monkeypatch.setattr(parallel, "PROCESS_CHUNK", 3)
    monkeypatch.setattr(parallel, "worker_count", lambda: 2)
    second = check(dataset.take(range(7, -1, -1)))
    assert (first.pictures, first.notes) == (second.pictures, second.notes)
    np.testing.assert_array_equal([first.labels, first.groups], [second.labels, second.groups])


def test_look_alikes_that_are_lit_differently_are_not_copies(photo):
    pattern = np.asarray(photo(0, (256, 256)).convert("L")) * 0.8 + 20
    shading = np.linspace(-3, 3, 256)
    images = [np.rint(pattern + each).astype(np.uint8) for each in (0, shading, shading[:, None])]
    assert check(read_dataset((images, ["a"] * 3))).notes == ()


def test_a_heif_with_a_sound_thumbnail_and_a_damaged_image_is_left_out(photo):
    pillow_heif = pytest.importorskip("pillow_heif")
    buffer = io.BytesIO()
    pillow_heif.from_pillow(photo(0, (512, 512))).save(buffer, thumbnails=[128])
    sound = buffer.getvalue()
    start = sound.index(b"mdat") + 4
    damaged = sound[:start] + b"\xff" * 64 + sound[start + 64 :]
    assert noted(check(read_dataset(([sound, damaged], ["a", "a"]))), "skipped") == ["image 1"]


def test_new_test_data_leaves_out_copies_of_training_images(tree, photo):
    root = tree("train/a/1.png", "train/a/2.png", "train/b/1.png", "new/a/fresh.png")
    trained_on = assign_splits(check(read_dataset(root / "train")), 0)
    learned = trained_on.split("train").pictures
    for picture in learned:
        Image.open(picture.source).save(root / f"new/a/{picture.key}.jpg", quality=90)
    assert [each.name for each in new_test_split(root / "new", None, DataOptions(), trained_on).pictures] == [
        "a/fresh.png"
    ]
    shutil.rmtree(root / "train")
    assert len(new_test_split(root / "new", None, DataOptions(), trained_on)) == 1 + len(learned)
