"""Playwright cannot drive a stock Firefox, so this uses Mozilla's own driver."""

import shutil
import socket

import pytest


@pytest.fixture
def firefox(tmp_path):
    marionette = pytest.importorskip("marionette_driver.marionette")
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if program is None:
        pytest.skip("Firefox is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    driver = marionette.Marionette(
        port=port, bin=program, headless=True, gecko_log=str(tmp_path / "gecko.log")
    )
    driver.start_session()
    driver.set_window_rect(width=1300, height=1000)
    driver.timeout.implicit = 120
    yield driver
    driver.quit(in_app=False, clean=True)
    driver.cleanup()


def test_firefox_teaches_a_concept_live_and_bans_one_in_the_report(firefox, server, model):
    def find(words, tag="*"):
        return firefox.find_element("xpath", f"//main//{tag}[contains(text(), '{words}')]")

    firefox.navigate(f"{server.url}#images/{model.run.dataset.split('train').pictures[0].key}")
    find("Draw boxes").click()
    canvas = firefox.find_element("css selector", ".canvas")
    mouse = firefox.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
    mouse.pointer_move(-40, -40, origin=canvas).pointer_down().pointer_move(
        40, 40, origin=canvas
    ).pointer_up().perform()
    find("Use the boxes").click()
    firefox.find_element("css selector", "input[data-focus=name]").send_keys("middle")
    find("Show its reach").click()
    find("It is found in")
    find("Teach it", "button").click()
    assert find("middle", "span").is_displayed()

    firefox.navigate(f"{(model.folder / 'report.html').as_uri()}#concepts")
    find("Ban", "button").click()
    assert find("Banned", "button").is_displayed()
