import json
import random
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from torch.nn import functional

import antehoc
from antehoc.data.sampling import balanced_rows
from antehoc.demo.creatures import SPECIES, draw_creature
from antehoc.methods.parts.dictionary import same_groups
from antehoc.methods.parts.recipe import RECIPE
from antehoc.methods.parts.selection import Rules, select
from antehoc.tasks import Task
from antehoc.training.batches import Batch


def test_each_class_has_a_few_non_negative_weights(trained):
    weights = trained().net.classifier.shared_weights()
    assert weights.min() == 0
    assert 1 <= (weights > 0).sum(1).min() <= (weights > 0).sum(1).max() <= 5


def test_per_class_and_concepts_are_upper_limits(trained):
    model = trained(per_class=2, concepts=6)
    assert len(model.concepts) <= 6
    assert (model.net.classifier.shared_weights() > 0).sum(1).max() <= 2


def test_parts_learn_the_creatures_and_peak_on_them(trained):
    model, rng = trained(size=128), random.Random(5)
    assert model.test_figures.accuracy >= 0.85
    creatures = [draw_creature(species, rng, 128) for species in SPECIES for _ in range(4)]

    def miss(point, creature):
        return min(np.hypot(*np.subtract(point, place)) for place in creature.parts.values())

    whys = model.explain([each.image for each in creatures])
    of_peaks = [miss(why.concepts[0].peak, creature) for creature, why in zip(creatures, whys, strict=True)]
    by_chance = [
        miss(point, each) for each in creatures for point in np.random.default_rng(0).random((50, 2)) * 128
    ]
    assert np.median(of_peaks) < min(32, 0.75 * np.median(by_chance))  # a patch of this backbone is 32 px


def test_deleting_the_evidence_changes_the_answer_sooner_than_chance(trained):
    figures = trained(size=128).test_figures
    assert sum(figures.deletion_curve) < sum(figures.random_deletion_curve)
    assert figures.intervention_accuracy < figures.random_intervention_accuracy


def test_a_blank_image_is_unfamiliar_and_the_creatures_are_not(trained):
    model = trained(size=128)
    assert model.predict(Image.new("RGB", (128, 128), "grey")).unfamiliar
    assert model.test_figures.unfamiliar_share <= 0.1


def test_given_attributes_are_the_concepts_and_correcting_them_helps(trained):
    model = trained(attributes=True)
    assert {"head=horns", "head=antennae", "wings"} <= {concept.id for concept in model.concepts}
    figures = model.test_figures
    assert figures.given_evidence_share == pytest.approx(1)
    assert figures.correction_curve[-1] == 1 > figures.correction_curve[0]


def test_discovered_concepts_can_join_the_given_ones(trained):
    model = trained(attributes=True, concepts=4)
    assert 1 <= sum(concept.kind == "discovered" for concept in model.concepts) <= 4
    assert 0 < model.test_figures.discovered_evidence_share < 1


def test_annotations_on_a_few_images_are_enough_to_learn_the_attributes(creatures, quick):
    table = pd.read_csv(creatures / "attributes.csv")
    few = table[table.split == "train"].groupby("label").head(3)
    model = antehoc.train(creatures, attributes=few, **quick | {"size": 128})
    assert model.evaluate(creatures, attributes=table).attribute_f1 > 0.75


def test_selection_finds_the_planted_concepts_and_obeys_its_rules():
    torch.manual_seed(0)
    labels = torch.arange(300) % 3
    scores = 0.1 * torch.randn(300, 40)
    scores[:, :6] += functional.one_hot(labels).repeat(1, 2)
    permitted, settled = torch.ones(3, 40, dtype=torch.bool), torch.zeros(3, 40, dtype=torch.bool)
    permitted[0, 0], settled[0, 39] = False, True
    rules = Rules(
        2,
        torch.zeros(40),
        permitted,
        settled,
        torch.ones(40, dtype=torch.bool),
        None,
        torch.zeros(40, dtype=torch.bool),
    )
    weights, _ = select(
        Task(), scores, functional.one_hot(labels).float(), Batch(labels), rules, torch.float32
    )
    assert [row.nonzero()[:, 0].tolist() for row in weights] == [[3, 39], [1, 4], [2, 5]]


def test_near_duplicate_directions_form_one_group():
    directions = functional.normalize(torch.tensor([[1.0, 0, 0], [0, 1, 0], [1, 0.1, 0]]), dim=1)
    assert same_groups(directions).tolist() == [0, 1, 0]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 4), min_size=1, max_size=40), st.integers(1, 50))
def test_a_balanced_sample_shortchanges_no_class(labels, most):
    labels = np.array(labels)
    rows = balanced_rows(labels, most, 0)
    assert len(set(rows)) == min(most, len(labels))
    taken, there = np.bincount(labels[rows], minlength=5), np.bincount(labels, minlength=5)
    assert all((taken == there) | (taken >= taken.max() - 1))


def test_a_run_records_the_constants_that_it_was_trained_with(trained):
    recorded = antehoc.load(trained().folder).run.info.constants
    assert recorded == json.loads(json.dumps(asdict(RECIPE))) and "ladder" in recorded
