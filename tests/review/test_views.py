from dataclasses import replace

import pytest

from antehoc.concepts.bank import Concepts
from antehoc.concepts.corrections import Correction
from antehoc.data.heldout import SEEN
from antehoc.data.notes import Note

VIEWS = [
    *("concepts", "concepts/c0", "concepts/c1", "classes", "classes/0", "classes/0/1", "classes/table"),
    *(
        "images",
        "images/0",
        "images/1",
        "findings",
        "groups",
        "changes",
        "review",
        "boxes",
        "images?concept=c1&show=mistake",
        "concepts/c9999",
        "overview",
    ),
]
MARKUP = "</script><!--<img id=injected src=x><marquee>\"'&amp;{{ 7 * 7 }}"

SHOW_VIEW = """view => new Promise(shown => {
    addEventListener("hashchange", () => shown({
        text: document.body.querySelector("main").textContent,
        injected: document.querySelectorAll("#injected, marquee").length,
        overflow: document.documentElement.scrollWidth - innerWidth,
        elements: document.querySelectorAll("*").length,
    }), { once: true });
    location.hash = view;
})"""


def visit_all(page):
    """What each view shows. `open_page` fails the test on any script error or request."""
    return {view: page.evaluate(SHOW_VIEW, view) for view in VIEWS}


def assert_complete(shown):
    for view, state in shown.items():
        assert state["text"], view
        for slip in ("undefined", "NaN", "null", "[object", "Infinity"):
            assert slip not in state["text"], view


@pytest.mark.parametrize("method", ["parts", "sarkar", "senn"])
def test_every_view_is_complete_and_fits_a_phone(open_page, make_contents, method):
    page = open_page(make_contents(method, names=("gull", "007", "__proto__", "Black_footed_Albatross" * 3)))
    page.set_viewport_size({"width": 360, "height": 740})
    shown = visit_all(page)
    assert_complete(shown)
    assert [view for view, state in shown.items() if state["overflow"] > 0] == []


def test_a_bare_run_on_two_classes_has_every_view(open_page, make_contents):
    contents = make_contents(names=("good", "bad"), cases=0)
    evaluation = replace(
        contents.evaluation,
        calibration_error=float("nan"),
        deletion_curve=[],
        random_deletion_curve=[],
        class_accuracy={"good": 1.0},
        confusion=[("good", "good", 1)],
        findings=[],
    )
    concepts = Concepts(replace(concept, examples=(), cooccurrence={}) for concept in contents.concepts)
    bare = replace(
        contents, evaluation=evaluation, concepts=concepts, history=(), notes=(), edits=(), facts={}
    )
    shown = visit_all(open_page(bare))
    assert_complete(shown)
    assert "no images to explain" in shown["images"]["text"]


def test_markup_in_names_stays_text(open_page, make_contents):
    contents = make_contents(names=(f"class {MARKUP}", "tern"))
    first, second, *others = contents.concepts
    concepts = [replace(first, name=f"name {MARKUP}"), replace(second, suggestion=f"guess {MARKUP}"), *others]
    file_name = "<img id=injected src=x>\udce9.jpg"  # with a byte that is not UTF-8
    page = open_page(
        replace(
            contents,
            title=MARKUP,
            facts={MARKUP: MARKUP},
            concepts=Concepts(concepts),
            notes=(Note("skipped", f"file {MARKUP}", MARKUP),),
            edits=(Correction(MARKUP, name=MARKUP, forbid=(MARKUP,)),),
            cases=[replace(c, listed=c.listed._replace(image=file_name)) for c in contents.cases],
        )
    )
    shown = visit_all(page)
    assert not any(state["injected"] for state in shown.values())
    assert page.locator(".brand b").text_content() == MARKUP
    assert f"class {MARKUP}" in shown["classes"]["text"]
    assert f"name {MARKUP}" in shown["concepts"]["text"]
    assert f"guess {MARKUP}?" in shown["concepts"]["text"]
    assert f"file {MARKUP}" in shown["overview"]["text"]
    assert "<img id=injected src=x>" in shown["images/0"]["text"]


def test_a_large_model_is_drawn_a_part_at_a_time_and_can_be_searched(open_page, make_contents):
    page = open_page(make_contents(names=tuple(f"kind_{index}" for index in range(100)), concepts=300))
    assert max(state["elements"] for state in visit_all(page).values()) < 1500
    page.evaluate(SHOW_VIEW, "concepts")
    cards = page.locator(".card")
    first_batch = cards.count()
    page.get_by_role("button", name="Show more").click()
    assert cards.count() == 2 * first_batch
    page.get_by_role("searchbox").fill("FORKED")
    assert cards.locator("h3").all_text_contents() == ["forked tail"]
    page.get_by_role("searchbox").fill("kind 42")
    assert cards.count() == 5


def test_uneven_classes_lead_with_balanced_accuracy_and_the_weakest_class(open_page, make_contents):
    contents = make_contents()
    figures = {"uneven": True, "balanced_accuracy": 0.625, "reference_balanced_accuracy": 0.7}
    figures["class_accuracy"] = contents.evaluation.class_accuracy | {"wren": 0.1}
    page = open_page(replace(contents, evaluation=replace(contents.evaluation, **figures)))
    assert "62.5% of each class" in page.locator("h1").inner_text()
    assert page.locator(".weakest").inner_text().split() == ["Weakest:", "wren", "10.0%"]


def test_an_image_keeps_its_proportions_and_can_be_enlarged(open_page, make_contents):
    page = open_page(make_contents(), "images/1")
    photo, zoom = page.locator(".subject .photo"), page.get_by_label("Zoom")
    zoom.press("Home")
    whole = photo.bounding_box()
    zoom.press("End")
    assert whole["width"] / whole["height"] == pytest.approx(120 / 640, rel=0.02)
    assert photo.bounding_box()["height"] > 3 * whole["height"]


def test_the_page_shows_outlines_groups_and_what_an_edit_did(open_page, make_contents):
    page = open_page(make_contents(), "images/0")
    assert (
        page.get_by_text("No subject was found").is_visible() and page.locator(".outline .edge").count() == 1
    )
    assert "80.0% of 10" in page.evaluate(SHOW_VIEW, "groups")["text"]
    changes = page.evaluate(SHOW_VIEW, "changes")["text"]
    assert "changed 1 of 40 test answers: 1 went wrong" in changes and "now tern (70%)" in changes


def test_search_ignores_accents_and_separators(open_page, make_contents):
    page = open_page(make_contents(names=("Rosé_de-Provence", "tern")), "classes")
    page.get_by_role("searchbox").fill("provence rose")
    assert page.locator(".recipe h3").all_text_contents() == ["Rosé_de-Provence"]


def test_back_finds_the_view_as_it_was_and_next_stays_in_the_list(open_page, make_contents):
    page = open_page(make_contents(cases=7), "images?show=correct")
    page.get_by_role("searchbox").fill("test")
    hrefs = page.locator("a.card").evaluate_all("cards => cards.map(card => card.hash)")
    page.locator("a.card").first.click()
    page.get_by_role("slider", name="Strength of").first.fill("0.03")
    page.get_by_role("link", name="Next").click()
    page.get_by_text("2 of 2").wait_for()
    assert sorted(hrefs) == ["#images/2", "#images/5"] and page.url.endswith(hrefs[1])
    page.go_back()
    page.locator(".reading mark").get_by_text("0.03").first.wait_for()
    page.go_back()
    assert page.get_by_role("searchbox").input_value() == "test"
    assert page.evaluate("document.activeElement.hash") == hrefs[0]


def test_a_classs_concepts_are_shown_on_that_class_or_say_whose_crops_they_are(open_page, make_contents):
    page = open_page(make_contents(), "classes/0")
    crops = page.locator(".illustrated .crop").evaluate_all(
        "crops => crops.map(crop => [crop.title, crop.textContent])"
    )
    assert {tuple(each) for each in crops} == {("gull", ""), ("tern", "tern")}


def test_lists_say_what_they_leave_out(open_page, make_contents):
    page = open_page(make_contents(), "images")
    assert "4 of the 40 images" in page.locator(".lead").text_content()
    assert "3 of its 8 mistakes" in page.locator(".lead").text_content()
    assert "of the 10." in page.evaluate(SHOW_VIEW, "classes/0")["text"]


def test_the_headline_says_when_it_is_of_training_images_and_when_a_black_box_answers(
    open_page, make_contents
):
    contents = make_contents("sarkar", cases=0)
    evaluation = replace(contents.evaluation, notes=[Note("warning", "test", SEEN)])
    page = open_page(replace(contents, evaluation=evaluation))
    assert "training images" in page.locator("h1").text_content()
    assert "answers come from a black box" in page.locator(".versus").text_content()


def test_a_tap_on_a_phone_outlines_the_concept_in_a_photo_that_stays_in_sight(open_page, make_contents):
    page = open_page(make_contents(), "images/0")
    page.set_viewport_size({"width": 390, "height": 800})
    page.locator(".rival .evidence:has(.close-up) .reading").first.tap()
    assert 0 <= page.locator(".subject .photo .spotlight").bounding_box()["y"] < 300
