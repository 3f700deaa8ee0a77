import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from antehoc.tasks import Task

label_lists = given(st.lists(st.integers(0, 4), min_size=1, max_size=200))
quick = settings(max_examples=50, derandomize=True, deadline=None)


@quick
@label_lists
def test_epochs_show_every_class_equally_often(labels):
    labels = torch.tensor(labels)
    rng = np.random.default_rng(0)
    shown = labels[torch.stack([Task().epoch_order(labels, rng) for _ in range(100)])]
    assert shown.shape == (100, len(labels))
    shares = [(shown == label).float().mean() for label in labels.unique()]
    assert max(shares) - min(shares) <= 0.12


def test_an_epoch_of_even_classes_shows_every_image_once():
    order = Task().epoch_order(torch.arange(30) % 3, np.random.default_rng(0))
    assert sorted(order.tolist()) == list(range(30)) != order.tolist()


def test_calibration_lifts_a_rare_class_that_the_logits_hold_down():
    task, labels = Task(), torch.tensor([0] * 200 + [1] * 10)
    evidence = 2.0 * labels - 1 + 0.5 * torch.randn(210, generator=torch.Generator().manual_seed(0))
    logits = torch.stack([torch.zeros(210), evidence - 2], 1)
    factor, offsets, _ = task.calibrate(logits, labels, task.rarity(labels, 2))
    assert task.decide(logits)[labels == 1].sum() <= 2
    assert task.decide(factor * logits + offsets)[labels == 1].sum() >= 8


@pytest.mark.parametrize(
    ("task", "rivals"), [(Task(), [-1, -1]), (Task(normal=0), [2, -1]), (Task(both_sides=True), [2, 0])]
)
def test_an_answer_is_explained_against_the_next_class_where_it_has_no_story_alone(task, rivals):
    assert task.rivals(torch.tensor([[3.0, 1, 2], [2, 3, 1]])).tolist() == rivals
