"""From a click in the live page to its consequences on the screen, in Chromium.

    python benchmarks/review.py RUN [--edits 6]

Each edit is undone before the next, and made while the page is still finishing the one before.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from measuring import show
from playwright.sync_api import Locator, Page, sync_playwright

import antehoc

OUTCOME = ".dock a[href='#changes']"
BOXES = 5


def timed(page: Page, button: Locator) -> float:
    button.hover()
    page.wait_for_timeout(2_000)  # as a reader would, who looks first
    started = time.perf_counter()
    button.click()
    page.wait_for_function("selector => document.querySelector(selector)", arg=OUTCOME, polling=10)
    seconds = time.perf_counter() - started
    page.wait_for_timeout(3_000)
    page.get_by_role("button", name="Undo", exact=True).click()
    page.locator(OUTCOME).wait_for(state="detached")
    page.wait_for_timeout(1_000)
    return seconds


def draw(page: Page, url: str, keys: list[str]) -> None:
    for key in keys:
        page.goto(f"{url}#images/{key}")
        page.wait_for_timeout(500)
        if (toggle := page.get_by_role("button", name="Draw boxes")).get_attribute("aria-pressed") == "false":
            toggle.click()
        page.get_by_role("button", name="add a box").click()
    page.get_by_role("link", name="Use the boxes").click()
    page.get_by_label("What is it called?").fill("taught")


def measure(folder: Path, edits: int) -> None:
    model, rng = antehoc.load(folder), np.random.default_rng(0)
    train, started = model.run.dataset.split("train"), time.perf_counter()
    with model.review(browser=False) as server, sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page(bypass_csp=True)
        page.set_default_timeout(600_000)
        page.goto(server.url)
        page.locator("h1").wait_for()
        show("first page", seconds=time.perf_counter() - started)
        while server.session.state()["phase"]:
            time.sleep(0.1)
        show("candidates ready", seconds=time.perf_counter() - started)
        for kind in ("Ban this concept", "Forbid for this class", "Teach it"):
            times = []
            for place in rng.permutation(len(model.concepts))[:edits]:
                if kind == "Teach it":
                    rows = np.flatnonzero(train.labels == place % len(train.classes))[:BOXES]
                    draw(page, server.url, [train.pictures[row].key for row in rows])
                else:
                    page.goto(f"{server.url}#concepts/{model.concepts[place].id}")
                times.append(timed(page, page.get_by_role("button", name=kind).first))
                if kind == "Teach it":
                    page.goto(f"{server.url}#boxes")
                    page.get_by_role("button", name="Clear the boxes").click()
            show(kind, median_seconds=statistics.median(times), most_seconds=max(times))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--edits", type=int, default=6)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure(shutil.copytree(arguments.run, Path(scratch, "run")), arguments.edits)
