from dataclasses import replace

import pytest

from antehoc.review.encoding import finite, script_json
from antehoc.review.page import render
from antehoc.review.payload import build_payload, size_budget


@pytest.mark.parametrize(("concepts", "limit"), [(200, 15e6), (3000, 50e6)])
def test_the_budget_leaves_room_for_the_rest_of_the_page(make_contents, concepts, limit):
    small = make_contents(cases=0)
    large = replace(small, concepts=small.concepts[:1] * concepts)
    assert size_budget(large) + len(render(small)) < limit


def test_examples_are_thinned_to_fit_but_keep_the_strongest_and_the_weakest(make_contents):
    contents = make_contents(cases=0)
    budget = int(0.6 * len(script_json(build_payload(contents, 10**9))))
    payload = build_payload(contents, budget)
    assert len(script_json(payload)) <= budget
    for key, examples in payload["examples"]:
        assert (len(examples) == 8) == (key in ("c2", "c4"))  # the findings' concepts are spared
        assert (examples[0]["activation"], examples[-1]["activation"]) == (1, 0.3)


def test_later_cases_are_dropped_when_each_brings_its_own_weights(make_contents):
    payload = build_payload(make_contents("senn", cases=30), 80_000)
    assert len(script_json(payload)) <= 80_000
    assert 0 < len(payload["cases"]) < 30
    for index, case in enumerate(payload["cases"]):
        assert case["listed"].image == f"test/{index}.jpg"
        assert case["weights"]


def test_shared_sparse_weights_are_stored_once_and_sparsely(make_contents):
    payload = build_payload(make_contents(concepts=60), 10**9)
    assert payload["weights"]["positions"]
    assert all(case["weights"] is None and len(case["heats"]) <= 15 for case in payload["cases"])


def test_numbers_that_json_cannot_spell_become_null():
    assert finite({"loss": [float("nan"), float("inf"), 1.5]}) == {"loss": [None, None, 1.5]}
