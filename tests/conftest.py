import functools
import os
import shutil
import subprocess
import sys

import pytest

import antehoc
from antehoc.cli.main import main
from antehoc.demo.creatures import write_creatures
from antehoc.system.progress import log

QUICK = {"backbone": "resnet18.a1_in1k", "size": 64, "epochs": 20}

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # for the tests that import ONNX Runtime themselves


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ANTEHOC_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def creatures(tmp_path_factory):
    """Five species of 24 training and 8 test images, with `attributes.csv`."""
    folder = tmp_path_factory.mktemp("creatures")
    write_creatures(folder, train=24, test=8, size=96)
    return folder


@pytest.fixture(scope="session")
def quick():
    """The options of a training that takes seconds."""
    return QUICK


@pytest.fixture(scope="session")
def trained(creatures, private_cache, tmp_path_factory):
    """A saved model for the given options. Tests share it, so none may change it."""

    @functools.cache
    def train(attributes, options):
        table = creatures / "attributes.csv" if attributes else None
        return antehoc.train(creatures, tmp_path_factory.mktemp("run"), attributes=table, **dict(options))

    def lookup(attributes=False, method="parts", **options):
        chosen = QUICK | options | {"method": method}
        return train(attributes or method == "cbm", tuple(sorted(chosen.items())))

    return lookup


@pytest.fixture(scope="session")
def command():
    """Run `antehoc` as a process of its own."""

    def run(*arguments, **environment):
        line = [sys.executable, "-m", "antehoc", *map(str, arguments)]
        return subprocess.run(line, capture_output=True, text=True, env=os.environ | environment, timeout=300)

    return run


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run a command in this process; gives its status, output and messages."""
    for name in ("handlers", "propagate", "level"):
        monkeypatch.setattr(log, name, getattr(log, name))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["antehoc", *map(str, arguments)])
        with pytest.raises(SystemExit) as end:
            main()
        return end.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def playwright():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        yield driver


@pytest.fixture(scope="session")
def browser(playwright):
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if chromium is None:
        pytest.skip("Chromium is not installed")
    return playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
