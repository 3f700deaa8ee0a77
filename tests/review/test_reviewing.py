import json
from dataclasses import asdict

from antehoc.concepts.corrections import Correction
from antehoc.storage.review_file import Review


def go(page, view):
    page.get_by_role("navigation").get_by_role("link", name=view).click()


def saved_review(page):
    go(page, "Review")
    with page.expect_download() as download:
        page.get_by_role("button", name="Save review.json").click()
    assert download.value.suggested_filename == "review.json"
    return json.loads(download.value.path().read_text(encoding="utf-8"))


def review_of(*corrections):
    return json.loads(
        json.dumps(asdict(Review("run-1", "resnet18", (Correction("c99", ban=True), *corrections))))
    )


def tab_to(page, selector):
    page.locator(selector).first.wait_for()
    for _ in range(40):
        page.keyboard.press("Tab")
        if page.evaluate("selector => document.activeElement.matches(selector)", selector):
            return
    raise AssertionError(f"The keyboard does not reach {selector}")


def test_corrections_survive_a_reload_and_are_saved_as_a_review(open_page, make_contents):
    page = open_page(make_contents(), "concepts/c0")
    page.get_by_label("Name", exact=True).fill(" queue fourchée ")
    page.get_by_role("button", name="Forbid for this class").and_(page.get_by_label("gull")).click()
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
    assert saved_review(page) == review_of() | {"subject": True}
    page.get_by_role("button", name="Undo", exact=True).click()
    assert page.get_by_role("button", name="Save review.json").is_disabled()


def test_a_correction_can_be_taken_back(open_page, make_contents):
    page = open_page(make_contents(), "concepts/c2")
    page.get_by_role("button", name="Ban this concept").click()
    go(page, "Review")
    page.get_by_role("button", name="Undo", exact=True).click()
    assert page.get_by_role("button", name="Save review.json").is_disabled()


def test_reviewing_works_without_storage(open_page, make_contents):
    page = open_page(make_contents(), "concepts/c2")
    page.add_init_script(
        "Object.defineProperty(window, 'localStorage', { get() { throw new Error('off'); } })"
    )
    page.reload()
    page.get_by_role("button", name="Ban this concept").click()
    assert saved_review(page) == review_of(Correction("c2", ban=True, signature="signature-2"))
    assert page.get_by_text("cannot remember").is_visible()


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
    (tmp_path / "review.json").write_text(json.dumps(saved_review(page)))
    edited = model.edit(review=tmp_path / "review.json", out=tmp_path / "edited")
    names = {concept.id: concept.name for concept in edited.concepts}
    assert banned.id not in names
    assert names[renamed.id] == "<i>queue</i> fourchée"
    assert open_page(edited.folder / "report.html", "review").get_by_text("<i>queue</i> fourchée").count()
