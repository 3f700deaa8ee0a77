from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from antehoc.data.dataset import Picture
from antehoc.data.samples import Sample, assemble
from antehoc.data.splits import assign_splits
from antehoc.errors import AntehocError


def made(labels, splits=None, groups=None):
    blank = [""] * len(labels)
    rows = enumerate(zip(labels, splits or blank, groups or blank, strict=True))
    return assemble([Sample(Picture(str(row), None, f"key{row}"), *rest) for row, rest in rows], "test")


def test_splits_are_stratified_and_seeded(listed):
    dataset = made("a" * 100 + "b" * 20)
    result = assign_splits(dataset, 0)
    counts = Counter(listed(result).values())
    assert [counts[label, split] for label in "ab" for split in ("val", "test")] == [15, 15, 3, 3]
    assert result.made_splits == ("train", "val", "test")
    assert listed(result) == listed(assign_splits(dataset, 0)) != listed(assign_splits(dataset, 1))


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from("abcd"), st.sampled_from(["", "", *"pqrstu"])), max_size=60))
def test_groups_stay_whole_classes_stay_in_training_and_order_is_irrelevant(rows):
    labels, groups = zip(("a", "p"), ("b", ""), *rows, strict=True)
    dataset = made(labels, groups=groups)
    result = assign_splits(dataset, 3)
    assert len(set(zip(result.groups, result.splits, strict=True))) == len(set(result.groups))
    assert set(result.split("train").labels) == set(dataset.labels)
    order = np.random.default_rng(0).permutation(len(dataset))
    np.testing.assert_array_equal(assign_splits(dataset.take(order), 3).splits, result.splits[order])


def test_only_missing_splits_are_made():
    result = assign_splits(made("ab" * 20 + "ac", ["train"] * 40 + ["test"] * 2), 0)
    assert Counter(result.splits) == {"train": 34, "val": 6, "test": 2}
    assert (result.made_splits, result.classes) == (("val",), ("a", "b", "c"))
    assert [note.subject for note in result.notes] == ["c"]


def test_ten_images_fill_every_split_and_a_lone_image_trains(listed):
    result = assign_splits(made("aaaaabbbbbc"), 0)
    assert Counter(result.splits) == {"train": 7, "val": 2, "test": 2}
    assert listed(result)["10"] == ("c", "train")
    assert [note.subject for note in result.notes] == ["c"]


def test_a_few_large_groups_still_fill_every_split():
    result = assign_splits(made("ab" * 30, groups=[str(row // 20) for row in range(60)]), 0)
    assert Counter(result.splits) == {"train": 20, "val": 20, "test": 20}


def test_val_is_capped():
    assert Counter(assign_splits(made("ab" * 20_000), 0).splits)["val"] == 5_000


@pytest.mark.parametrize("dataset", [made("aaa"), made("ab", ["test", "test"])])
def test_fewer_than_two_training_classes_are_refused(dataset):
    with pytest.raises(AntehocError, match="at least two classes"):
        assign_splits(dataset, 0)
