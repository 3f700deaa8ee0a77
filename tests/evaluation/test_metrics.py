from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import balanced_accuracy_score, f1_score, roc_auc_score

from antehoc.data.readers.sources import read_dataset
from antehoc.evaluation import metrics
from antehoc.features.geometry import peak_positions
from antehoc.model.network import ConceptOutput
from antehoc.model.predictor import Outputs
from antehoc.tasks import Task

seeds = given(st.integers(0, 2**32 - 1))
quick = settings(max_examples=25, derandomize=True, deadline=None)


def outputs(activations, weights, bias=None):
    bias = np.zeros(len(weights)) if bias is None else bias
    logits = activations @ weights.T + bias
    fields = map(torch.tensor, (logits, logits, logits, activations, weights[None], bias))
    net = SimpleNamespace(task=Task(), likeness=None)
    return Outputs.of(net, ConceptOutput(*fields, maps=None), SimpleNamespace(outline=None))


def test_interventions_zero_what_lies_above_omega():
    seen = outputs(np.array([[0.9, 0.4], [0.45, 0.1]]), np.eye(2))
    tally = metrics.per_image(Task(), seen, np.array([[True, False]] * 2), ["a" * 32, "b" * 32], 0, 0.5)
    assert tally["intervened"].tolist() == [False, True]
    assert tally["randomly_intervened"][1]
    assert tally["deleted"][:, :2].tolist() == [[True, False], [True, False]]
    assert tally["concepts_per_answer"].tolist() == [1, 1]


@quick
@seeds
def test_an_images_figures_do_not_depend_on_its_batch(seed):
    rng = np.random.default_rng(seed)
    activations, weights, labels = rng.random((6, 12)), rng.normal(size=(3, 12)), rng.integers(3, size=6)
    keys, labels = [rng.bytes(16).hex() for _ in labels], np.eye(3, dtype=bool)[labels]
    whole = metrics.per_image(Task(), outputs(activations, weights), labels, keys, 2, 0.5)
    part = metrics.per_image(Task(), outputs(activations[4:], weights), labels[4:], keys[4:], 2, 0.5)
    for name, values in part.items():
        np.testing.assert_allclose(values, whole[name][4:])


@quick
@seeds
def test_explanation_error_ignores_the_order_of_learned_concepts(seed):
    rng = np.random.default_rng(seed)
    truth = (rng.random((30, 4)) > 0.5).astype(float)
    concepts = rng.permutation(np.hstack([truth, rng.random((30, 3))]), axis=1)
    truth[rng.random(truth.shape) < 0.2] = np.nan
    assert metrics.explanation_error(concepts, truth, matched=False) == 0


def test_an_attribute_without_a_concept_counts_as_never_found():
    truth = np.ones((5, 3))
    assert metrics.explanation_error(np.ones((5, 1)), truth, matched=False) == pytest.approx(2**0.5)


@quick
@seeds
def test_attribute_f1_is_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    colour, spotted, found = rng.integers(3, size=40), rng.integers(2, size=40), rng.random((40, 4))
    truth = np.column_stack([np.eye(3)[colour], spotted])
    pairs = (colour, found[:, :3].argmax(1)), (spotted, found[:, 3] > 0.5)
    expected = dict(zip((0, 3), [f1_score(*pair, average="macro") for pair in pairs], strict=True))
    assert metrics.attribute_f1(found, truth, [0, 0, 0, 1]) == pytest.approx(expected)


def test_the_most_uncertain_attribute_is_corrected_first():
    seen = outputs(np.array([[0.99, 0.45]]), np.array([[0.0, 0.0], [0.0, 1.0]]), np.array([0.5, 0.0]))
    assert metrics.after_corrections(seen, np.array([[1.0, 1.0]]), [0, 1]).argmax(2).tolist() == [[0, 1, 1]]


def test_calibration_error_is_the_gap_between_sure_and_right():
    assert metrics.calibration_error(np.full(10, 0.9), np.arange(10) < 6) == pytest.approx(0.3)


def test_stability_matches_concepts_one_to_one():
    first = np.random.default_rng(0).random((200, 5))
    assert metrics.stability(first, 3 * first[:, ::-1]) == pytest.approx(1)
    assert metrics.stability(first, np.random.default_rng(1).random((200, 5))) < 0.2


def test_a_peak_is_x_then_y_and_lies_between_equal_neighbours():
    maps = np.zeros((3, 4, 8), np.float32)
    maps[0, 1, 6] = maps[1, 3, 0] = maps[1, 3, 1] = 0.7
    np.testing.assert_allclose(peak_positions(maps), [[6.5 / 8, 1.5 / 4], [1 / 8, 3.5 / 4], [0.5, 0.5]])


@quick
@seeds
def test_auc_and_balanced_accuracy_are_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    labels, scores = np.arange(40) % 5 == 0, rng.integers(6, size=40).astype(float)
    assert metrics.auc(scores, labels) == pytest.approx(roc_auc_score(labels, scores))
    dataset = read_dataset((np.zeros((40, 8, 8, 3), np.uint8), labels.astype(int)))
    found = np.stack([scores <= 2, scores > 2], 1)
    expected = balanced_accuracy_score(labels, scores > 2)
    assert metrics.balanced_accuracy(found, dataset) == pytest.approx(expected)
