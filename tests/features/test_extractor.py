from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

from antehoc import AntehocError
from antehoc.config import Hardware
from antehoc.data.dataset import Picture, Scale
from antehoc.data.images import parallel
from antehoc.data.images.batches import all_pixels, pixel_batches
from antehoc.data.images.fingerprints import content_key
from antehoc.features.backbone import Backbone
from antehoc.features.cache import Cache
from antehoc.features.extractor import FeatureExtractor
from antehoc.features.focus import Focus
from antehoc.system.workers import Workers


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ANTEHOC_CACHE", str(tmp_path / "cache"))
    return Cache()


@pytest.fixture
def pictures(tmp_path):
    rng = np.random.default_rng(0)
    paths = [tmp_path / f"{number}.png" for number in range(12)]
    for path in paths:
        Image.fromarray(rng.integers(256, size=(16, 16, 3), dtype=np.uint8)).save(path)
    return [Picture(path.name, path, content_key(Picture("", path))) for path in paths]


def extractor(seed=0, size=16, tiles=(1, 1), **hardware):
    torch.manual_seed(seed)
    return FeatureExtractor(
        Backbone(nn.Conv2d(3, 8, 4, stride=4), size).tiled(*tiles), Workers(Hardware(**hardware))
    )


def test_features_come_from_the_cache_once_they_are_in_it(pictures):
    first = extractor().pooled(pictures)
    for picture in pictures:
        picture.source.unlink()
    assert torch.equal(extractor().pooled(pictures), first)


def test_other_weights_sizes_and_turns_have_their_own_entries(pictures, cache):
    results = [
        each.pooled(pictures, turns)
        for each, turns in ((extractor(), 0), (extractor(1), 0), (extractor(size=8), 0), (extractor(), 1))
    ]
    assert cache.usage().entries == 48
    assert not any(torch.equal(results[0], other) for other in results[1:])


def test_each_scale_has_its_own_entries(tmp_path):
    Image.fromarray(np.full((16, 16), 3000, np.uint16)).save(path := tmp_path / "deep.png")
    picture = Picture("deep.png", path, content_key(Picture("", path)))
    first, second = (extractor().pooled([replace(picture, scale=Scale(0, white))]) for white in (4095, 8191))
    assert not torch.equal(first, second)


def test_damaged_and_missing_entries_are_computed_again(pictures, cache):
    first = extractor().pooled(pictures)
    flipped, emptied, gone, *_ = cache.folder.rglob("*.features")
    flipped.write_bytes(flipped.read_bytes()[:-2] + b"!!")
    emptied.write_bytes(b"")
    gone.unlink()
    torch.testing.assert_close(extractor().pooled(pictures), first)


def test_a_changed_file_never_enters_the_cache_under_its_old_key(pictures):
    pictures[0].source.write_bytes(pictures[1].source.read_bytes())
    with pytest.raises(AntehocError, match=r"0\.png has changed"):
        extractor().pooled(pictures)


def test_other_processes_give_the_same_pixels_and_notice_a_changed_file(pictures, monkeypatch):
    (wanted,) = pixel_batches(pictures, (8, 8), len(pictures))
    monkeypatch.setattr(parallel, "FOR_PROCESSES", 4)
    monkeypatch.setattr(parallel, "worker_count", lambda: 2)
    np.testing.assert_array_equal(list(all_pixels(pictures, (8, 8))), wanted)
    pictures[7].source.write_bytes(pictures[1].source.read_bytes())
    with pytest.raises(AntehocError, match=r"7\.png has changed"):
        list(all_pixels(pictures, (8, 8)))


def test_two_runs_can_fill_one_cache_at_once(pictures, cache):
    with ThreadPoolExecutor(2) as pool:
        one, other = pool.map(lambda each: each.pooled(pictures), [extractor(), extractor()])
    torch.testing.assert_close(one, other)
    assert cache.usage().entries == 12


def test_a_cache_that_cannot_be_written_costs_only_time(pictures, tmp_path):
    (tmp_path / "cache").write_text("a file is in the way")
    assert extractor().pooled(pictures).shape == (12, 8)


def test_the_cache_keeps_its_limit_by_evicting_the_oldest_and_only_its_own(monkeypatch, cache):
    monkeypatch.setenv("ANTEHOC_CACHE_GB", "0.000005")
    for key in "abcdefgh":
        Cache().put(key, bytes(1000))
    assert cache.usage().bytes <= 5000
    assert "h" in cache and "a" not in cache
    stranger = next(cache.folder.iterdir()) / "notes.txt"
    stranger.write_text("mine")
    assert cache.shrink(0) == 0 and stranger.exists()


def test_running_out_of_memory_halves_the_batch(pictures):
    class Greedy(nn.Conv2d):
        def forward(self, images):
            if len(images) > 3:
                raise torch.OutOfMemoryError("CUDA out of memory")
            return super().forward(images)

    backbone = Backbone(Greedy(3, 8, 4, stride=4), 16)
    assert len(FeatureExtractor(backbone, Workers(Hardware())).pooled(pictures)) == 12


def test_any_grid_comes_with_its_places_from_the_backbone_and_from_the_cache(pictures):
    for _ in range(2):
        (features,) = extractor(size=8, tiles=(1, 3)).features(pictures[:4])
        assert features.patches.shape == (4, 2, 6, 8)
        assert features.places[0, [0, -1]].flatten().tolist() == pytest.approx(
            [1 / 4, 1 / 12, 3 / 4, 11 / 12]
        )


def test_the_fingerprint_covers_weights_geometry_and_precision():
    same = [extractor(precision="fp32"), extractor(precision="fp32")]
    others = [
        extractor(1, precision="fp32"),
        extractor(size=8, tiles=(2, 2), precision="fp32"),
        extractor(precision="bf16"),
    ]
    assert len({each.fingerprint for each in same + others}) == 4
    same[0].backbone.body.weight.data += 1
    same[0].refresh()
    assert same[0].fingerprint != same[1].fingerprint


def test_tiles_join_into_the_grid_that_the_whole_image_would_give(pictures):
    (whole,) = extractor().features(pictures[:4])
    (tiled,) = extractor(size=8, tiles=(2, 2)).features(pictures[:4])
    torch.testing.assert_close(tiled.patches, whole.patches, atol=0.02, rtol=0.02)
    torch.testing.assert_close(tiled.pooled, whole.pooled, atol=0.02, rtol=0.02)


def test_several_streams_give_the_features_of_one(pictures):
    threads, found = torch.get_num_threads(), []
    for count in (1, 2):
        torch.set_num_threads(count)
        seeing = extractor(size=224, precision="fp32")
        found.append(seeing.from_images(torch.cat(list(seeing.images(pictures)))).patches)
    torch.set_num_threads(threads)
    torch.testing.assert_close(*found)


def test_a_refresh_under_one_focus_holds_for_the_others(pictures):
    whole = extractor(precision="bf16")
    before = whole.pooled(pictures)
    twin = whole.focused(Focus())
    for weight in whole.backbone.parameters():
        weight.data = 2 * weight.data
    twin.refresh()
    assert not whole.pooled(pictures).equal(before)
    assert whole.fingerprint == twin.fingerprint
