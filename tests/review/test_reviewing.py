import json
from dataclasses import replace

import pytest

from antehoc.concepts.corrections import Correction, merged
from antehoc.data.relabelling import Relabel
from antehoc.storage.review_file import Review, read_review
from antehoc.system.files import to_json


def go(page, view):
    page.get_by_role("navigation").get_by_role("link", name=view).click()


def download(page):
    go(page, "Review")
    with page.expect_download() as event:
        page.get_by_role("button", name="Save the review").click()
    assert f"--review {event.value.suggested_filename} " in page.locator("pre").text_content()
    return event.value


def saved_review(page):
    review = read_review(download(page).path())
    return replace(review, concepts=merged(review.concepts))


def review_of(*corrections, **parts):
    return Review("run-1", "resnet18", (Correction("c99", ban=True), *corrections), **parts)


def open_review(page, content):
    go(page, "Review")
    page.get_by_label("Open a saved review").set_input_files(
        {"name": "r.json", "mimeType": "text/plain", "buffer": content}
    )


def tab_to(page, selector):
    page.locator(selector).first.wait_for()
    for _ in range(70):
        page.keyboard.press("Tab")
        if page.evaluate("selector => document.activeElement.matches(selector)", selector):
            return
    raise AssertionError(f"The keyboard does not reach {selector}")


def test_corrections_survive_a_reload_and_are_saved_as_a_review(open_page, make_contents):
    page = open_page(make_contents(), "concepts/c0")
    page.get_by_label("Name", exact=True).fill(" queue fourchée ")
    page.get_by_role("button", name="Forbid for this class").and_(page.get_by_title("for gull")).click()
    go(page, "Concepts")
    page.get_by_role("button", name="Accept").click()
    go(page, "Worth a look")
    page.get_by_role("button", name="Ban this concept").first.click()
    page.reload()
    assert saved_review(page) == review_of(
        Correction("c0", name="queue fourchée", forbid=("gull",), signature="signature-0"),
        Correction("c1", name="white wing bars", signature="signature-1"),
        Correction("c2", ban=True, signature="signature-2"),
    )


def test_a_finding_about_the_surroundings_asks_for_the_subject(open_page, make_contents):
    page = open_page(make_contents(), "findings")
    assert page.locator(".trial img").count() == 2
    page.get_by_role("button", name="Look only at the subject").click()
    page.reload()
    assert saved_review(page) == review_of(subject=True)
    page.get_by_role("button", name="Undo", exact=True).click()
    assert page.get_by_role("button", name="Save the review").is_disabled()


def test_a_correction_can_be_taken_back(open_page, make_contents):
    page = open_page(make_contents(), "concepts/c2")
    page.get_by_role("button", name="Ban this concept").click()
    go(page, "Review")
    page.get_by_role("button", name="Take back").first.click()
    assert page.get_by_role("button", name="Save the review").is_disabled()


def test_undo_and_redo_outlast_a_reload_and_a_double_click_is_one(open_page, make_contents):
    page = open_page(make_contents(), "concepts")
    for card in page.locator(".card").all()[:3]:
        card.get_by_role("button", name="Ban", exact=True).click()
    whole = saved_review(page)
    page.get_by_role("button", name="Take back").first.dblclick()
    assert len(saved_review(page).concepts) == 3
    page.reload()
    page.get_by_role("button", name="Undo", exact=True).dblclick()
    assert saved_review(page) == whole
    page.keyboard.press("Control+z")
    assert len(saved_review(page).concepts) == 3
    page.keyboard.press("Control+Shift+z")
    assert saved_review(page) == whole


def test_two_tabs_keep_each_others_edits(open_page, make_contents):
    first = open_page(make_contents(), "concepts/c2")
    second = first.context.new_page()
    second.goto(first.url)
    second.get_by_label("Name", exact=True).fill("pale")
    first.wait_for_function("() => document.querySelector('.rename input').value === 'pale'")
    first.get_by_label("Name", exact=True).press("End")
    first.keyboard.type(" belly")
    first.get_by_role("button", name="Ban this concept").click()
    second.get_by_role("button", name="Banned").wait_for()
    assert saved_review(second) == review_of(Correction("c2", "pale belly", True, signature="signature-2"))


def test_applied_edits_can_be_taken_back_and_unused_names_are_not_listed(open_page, make_contents):
    contents = make_contents()
    page = open_page(
        replace(contents, edits=(*contents.edits, Correction("old/c4", name="never used"))), "review"
    )
    assert "never used" not in page.locator("main").text_content()
    for _ in range(2):
        page.get_by_role("listitem").filter(has_text=" is ").get_by_role(
            "button", name="Take back"
        ).first.click()
    assert saved_review(page).undone == (
        Correction("c0", "forked tail", signature="signature-0"),
        Correction("c99", ban=True),
    )


def test_boxes_and_labels_go_into_the_review_and_a_saved_one_opens_whole(open_page, make_contents):
    contents = make_contents()
    page = open_page(contents, "images/2")
    truth = contents.cases[2].listed.labels
    other = next(name for name in contents.classes if name not in truth)
    page.get_by_label("Label", exact=True).select_option(other)
    page.get_by_role("button", name="Draw boxes").click()
    frame = page.locator(".canvas").bounding_box()
    for x, y, then in ((0.25, 0.5, page.mouse.down), (0.75, 0.75, page.mouse.up)):
        page.mouse.move(frame["x"] + x * frame["width"], frame["y"] + y * frame["height"])
        then()
    page.get_by_role("button", name="add a box").press("Enter")
    page.locator(".box:focus").press("Shift+ArrowRight")
    page.reload()
    go(page, "Boxes")
    page.get_by_label("What is it called?").fill("ruler")
    page.get_by_role("button", name="Teach it").click()
    review = saved_review(page)
    [drawing] = review.drawings
    dragged, typed = drawing.images[0].boxes
    assert (drawing.purpose, drawing.name, drawing.images[0].key) == ("teach", "ruler", "2")
    assert dragged == pytest.approx((0.5, 0.25, 0.75, 0.75), abs=0.01) and typed == (0.4, 0.4, 0.6, 0.62)
    assert review.labels == (Relabel("test/2.jpg", "2", (other,), truth),)

    page.evaluate("localStorage.clear()")
    page.reload()
    open_review(page, b"\xef\xbb\xbf" + to_json(review))
    page.get_by_text("Opened 2 corrections").wait_for()
    assert saved_review(page) == review


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"[1,", "not a review file"),
        (b'{"concepts": [7]}', "not a review file"),
        (to_json(Review("x", "", ())), "another model"),
    ],
)
def test_a_file_that_is_no_review_of_this_model_is_refused(open_page, make_contents, content, message):
    page = open_page(make_contents())
    open_review(page, content)
    page.get_by_text(message).wait_for()
    assert page.get_by_role("button", name="Save the review").is_disabled()


def test_reviewing_works_without_storage(open_page, make_contents):
    page = open_page(make_contents(), "concepts/c2")
    page.add_init_script(
        "Object.defineProperty(window, 'localStorage', { get() { throw new Error('off'); } })"
    )
    page.reload()
    page.get_by_role("button", name="Ban this concept").click()
    assert page.get_by_text("cannot remember").is_visible()
    assert saved_review(page) == review_of(Correction("c2", ban=True, signature="signature-2"))


def test_a_model_that_cannot_ban_offers_only_renaming_and_says_why(open_page, make_contents):
    page = open_page(make_contents("sarkar"), "concepts/c2")
    assert page.get_by_label("Name", exact=True).is_visible()
    assert page.get_by_text("renamed here but not banned").is_visible()
    assert page.locator("button.danger").count() == 0


def test_the_keyboard_alone_explores_and_corrects(open_page, make_contents):
    page = open_page(make_contents())
    for link in ("nav a[href='#images']", "a[href='#images/0']"):
        tab_to(page, link)
        page.keyboard.press("Enter")
    tab_to(page, "input[data-concept]")
    score = page.locator(".own .total data").get_attribute("value")
    page.keyboard.press("ArrowLeft")
    assert page.locator(".own .total data").get_attribute("value") != score
    assert page.locator(".photo .spotlight").is_visible()

    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    for control in (".panel button.danger", "nav a[href='#review']"):
        tab_to(page, control)
        page.keyboard.press("Enter")
    tab_to(page, "button.primary")
    with page.expect_download() as download:
        page.keyboard.press("Enter")
    assert json.loads(download.value.path().read_text())["concepts"][0]["ban"]


def test_a_review_saved_in_the_page_round_trips_through_edit(open_page, trained, tmp_path):
    model = trained()
    banned, renamed = model.concepts[0], model.concepts[-1]
    page = open_page(model.folder / "report.html", f"concepts/{model.concepts[0].id}")
    page.get_by_role("button", name="Ban this concept").click()
    page.evaluate(f"location.hash = 'concepts/{model.concepts[-1].id}'")
    page.reload()
    page.get_by_label("Name", exact=True).fill("<i>queue</i> fourchée")
    edited = model.edit(review=download(page).path(), out=tmp_path / "edited")
    names = {concept.id: concept.name for concept in edited.concepts}
    assert banned.id not in names
    assert names[renamed.id] == "<i>queue</i> fourchée"
    assert open_page(edited.folder / "report.html", "review").get_by_text("<i>queue</i> fourchée").count()
