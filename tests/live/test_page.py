"""The live page in a real browser, with a real model behind it."""

import pytest

import antehoc


@pytest.fixture
def open_live(browser, server):
    context, problems = browser.new_context(has_touch=True), []
    context.set_default_timeout(120_000)

    def open_(view):
        page = context.new_page()
        page.on("pageerror", problems.append)
        page.goto(f"{server.url}#{view}")
        page.locator("h1").wait_for()
        return page

    yield open_
    context.close()
    assert not problems


def go(page, view):
    page.get_by_role("navigation").get_by_role("link", name=view).click()


def saved(page, model):
    go(page, "Review")
    page.get_by_role("button", name="Save as a new run").click()
    page.get_by_text("Saved as").wait_for()
    return antehoc.load(model.folder.with_name("run-reviewed"))


def test_a_ban_shows_its_reach_and_effect_and_is_saved_as_edit_would_make_it(
    open_live, model, server, tmp_path
):
    banned = model.concepts[0].id
    before = {path.name: path.read_bytes() for path in model.folder.glob("[!.]*")}
    page, other_tab = open_live(f"concepts/{banned}"), open_live("concepts")
    page.get_by_text("It hides something in").wait_for()
    page.get_by_role("button", name="Ban this concept").click()
    page.get_by_role("heading", name="Concepts that are gone").wait_for()
    other_tab.locator(f".card h3 a[href='#concepts/{banned}']").wait_for(state="detached")

    new = page.locator("section", has_text="New concepts").locator(".card h3 a").first
    key = new.get_attribute("href").removeprefix("#concepts/")
    new.click()
    page.get_by_label("Name", exact=True).fill("stand-in")
    page.get_by_text(f"Name {key}").wait_for()
    page.reload()
    result = saved(page, model)
    assert result.concepts.find("stand-in").id == key and banned not in result.concepts.ids
    edited = model.edit(review=server.session.draft.path, out=tmp_path / "edited")
    for name in ("model.safetensors", "run.json", "changes.json"):
        assert (edited.folder / name).read_bytes() == (result.folder / name).read_bytes()
    assert before.items() <= {path.name: path.read_bytes() for path in model.folder.glob("[!.]*")}.items()


def test_a_subject_can_be_cancelled_and_its_concepts_edited(open_live, model, server, tmp_path):
    page = open_live(f"images/{model.run.dataset.split('train').pictures[0].key}")
    page.get_by_role("button", name="Draw boxes").tap()
    frame, touch = page.locator(".canvas").bounding_box(), page.context.new_cdp_session(page)
    for kind, shares in (("touchStart", [0.3]), ("touchMove", [0.5]), ("touchMove", [0.7]), ("touchEnd", [])):
        points = [
            {"x": frame["x"] + at * frame["width"], "y": frame["y"] + at * frame["height"]} for at in shares
        ]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    page.get_by_role("link", name="Use the boxes on 1 image").click()
    page.get_by_role("button", name="Look only at this").click()
    page.get_by_role("button", name="Cancel").click()
    page.get_by_role("navigation").get_by_role("link", name="Boxes").wait_for()
    page.get_by_role("button", name="Redo").click()
    page.locator(".dock a[href='#changes']").wait_for()
    go(page, "Classes")
    page.locator(".recipe h3 a").first.click()
    page.get_by_role("button", name="Forbid for this class").first.click()
    result = saved(page, model)
    assert result.run.info.subject == "boxes" and any(each.forbid for each in result.run.info.edits)
    assert model.edit(review=server.session.draft.path).run.info.id == result.run.info.id


def test_images_are_browsed_searched_relabelled_and_dropped_in(open_live, model, creatures):
    page = open_live("images?split=all")
    page.get_by_text(f"{len(model.run.dataset)} images").wait_for()
    page.get_by_label("Label", exact=True).select_option("drazzle")
    page.get_by_text("32 images").wait_for()
    page.locator("a.card").first.click()
    key = page.url.rpartition("/")[2]
    page.get_by_label("Label", exact=True).and_(page.locator(".tools select")).select_option("snorple")
    page.locator(".lead b", has_text="snorple").wait_for()
    page.locator(".here a").first.click()
    page.get_by_role("heading", name="Images like that spot").wait_for()
    assert page.locator("a.card").first.get_attribute("href") == f"#images/{key}"

    image = next((creatures / "test" / "wuzzock").iterdir())
    upload = {"name": "mine.png", "mimeType": "image/png", "buffer": image.read_bytes() + b"\0"}
    page.get_by_label("Explain your own image").set_input_files(upload)
    page.get_by_text("Your image").wait_for()
    assert page.locator("h1").text_content() == f"Answer: {model.predict(image).label}"
    dataset = saved(page, model).run.dataset
    assert dataset.label([each.key for each in dataset.pictures].index(key)) == "snorple"
