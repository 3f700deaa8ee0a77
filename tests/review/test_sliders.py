from dataclasses import replace

import numpy as np
import pytest

from antehoc.concepts.bank import Concepts

METHODS = ["parts", "sarkar", "senn"]


def numbers(page, selector):
    return page.locator(selector).evaluate_all("nodes => nodes.map(node => Number(node.value))")


def moved_sliders(page):
    moved = page.locator(".evidence:has(mark) input")
    return dict(moved.evaluate_all("nodes => nodes.map(node => [node.dataset.concept, node.valueAsNumber])"))


def smallest_single_flip(why):
    """By trying every stop of every slider."""
    stops = np.arange(101) / 100
    steps = stops[:, None] - why.activations  # (stops, concepts)
    scores = why.concept_logits + steps[..., None] * why.weights.T
    return np.abs(steps)[scores.argmax(-1) != why.concept_logits.argmax()].min(initial=np.inf)


@pytest.mark.parametrize("method", METHODS)
def test_sliders_agree_with_python_and_the_bars_add_up(open_page, make_contents, method):
    contents = make_contents(method)
    page = open_page(contents, "images/1")
    wanted = {}
    for slider, value in zip(
        page.get_by_role("slider", name="Strength of").all(), (0, 0.37, 1), strict=False
    ):
        slider.fill(str(value))
        wanted[slider.get_attribute("data-concept")] = value
    why = contents.cases[1].explanation.intervene(wanted)

    assert page.locator(".outcome b").text_content() == why.label
    assert numbers(page, ".outcome data")[0] == pytest.approx(why.probability, abs=1e-5)
    for table in page.locator(".sum").all():
        score = why.concept_logits[why.classes.index(table.locator("h2 a").text_content())]
        *terms, total = numbers(table, "data")
        assert total == pytest.approx(score, abs=1e-5)
        assert sum(terms) == pytest.approx(score, abs=1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_the_flip_flips_and_no_smaller_change_does(open_page, make_contents, method):
    contents = make_contents(method, cases=3)
    page = open_page(contents, "images/0")
    for index, case in enumerate(contents.cases):
        why = case.explanation
        page.goto(f"{page.url.split('#')[0]}#images/{index}")
        page.get_by_text(f"{index}.jpg").wait_for()
        page.get_by_role("button", name="Try it").press("Enter")
        flip = moved_sliders(page)
        assert why.intervene(flip).label == page.locator(".outcome b").text_content() != why.concept_label
        if len(flip) == 1:
            [(concept, value)] = flip.items()
            change = abs(value - why.activations[why.known_concepts.position(concept)])
            assert change <= smallest_single_flip(why) + 0.01
        else:
            assert smallest_single_flip(why) == np.inf


@pytest.mark.parametrize(("lead", "needed"), [(2.5, 3), (20, None)])
def test_a_flip_takes_several_concepts_or_is_impossible(open_page, make_contents, lead, needed):
    contents = make_contents(names=("gull", "tern"), concepts=6, cases=1)
    weights = np.array([[0] * 6, [1] * 6], np.float32)
    why = replace(
        contents.cases[0].explanation,
        weights=weights,
        activations=np.zeros(6, np.float32),
        biases=np.array([lead, 0], np.float32),
    )
    page = open_page(
        replace(contents, weights=weights, cases=(replace(contents.cases[0], explanation=why),)), "images/0"
    )
    if needed is None:
        assert "No setting" in page.locator(".flip").text_content()
        return
    page.get_by_role("button", name="Try it").click()
    assert len(moved_sliders(page)) == needed
    assert why.intervene(moved_sliders(page)).label == "tern"
    page.get_by_role("button", name="Reset").click()
    assert page.locator(".outcome b").text_content() == "gull"


@pytest.mark.parametrize(("index", "disagree"), [(0, False), (1, True)])
def test_the_page_says_when_the_concepts_disagree_with_the_answer(open_page, make_contents, index, disagree):
    contents = make_contents("sarkar")
    page = open_page(contents, f"images/{index}")
    assert page.locator("h1").text_content() == f"Answer: {contents.cases[index].explanation.label}"
    assert page.get_by_text("The concepts disagree").is_visible() == disagree


def test_the_class_that_a_slider_makes_win_has_its_table(open_page, make_contents):
    page = open_page(make_contents("senn", names=tuple("abcdefgh")), "images/2")
    for slider in page.get_by_role("slider", name="Strength of").all()[:8]:
        slider.fill("0")
        assert page.locator(".outcome b").text_content() in page.locator(".sum h2 a").all_text_contents()
    assert page.locator(".sum").count() > 2


def test_an_attribute_is_one_choice_beside_its_annotation(open_page, make_contents):
    contents = make_contents(concepts=6, cases=1)
    ids = ("size=small", "size=middling", "size=big", "wings", "c4", "c5")
    concepts = Concepts(replace(each, id=key) for each, key in zip(contents.concepts, ids, strict=True))
    why = replace(
        contents.cases[0].explanation,
        known_concepts=concepts,
        concept_groups=(0, 0, 0, 1),
        activations=np.float32([0.7, 0.2, 0.1, 0.9, 0.5, 0.5]),
    )
    case = replace(contents.cases[0], explanation=why, annotations=np.float32([0, 0, 1, np.nan]))
    given = {"concept_groups": why.concept_groups, "attribute_titles": ("size", "size", "size", "wings")}
    page = open_page(
        replace(contents, concepts=concepts, cases=(case,), consequences=None, **given), "images/0"
    )
    assert page.locator(".attributes li > span").all_text_contents() == ["marked big", "not marked"]
    assert page.locator("input[data-concept^=size]").count() == 0
    page.get_by_label("size", exact=True).select_option("big")
    assert numbers(page, ".outcome data")[0] == pytest.approx(
        why.intervene({"size=big": 1}).probability, abs=1e-5
    )
