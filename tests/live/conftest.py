import shutil
import time

import pytest

import antehoc


@pytest.fixture
def model(trained, tmp_path):
    """A copy, since a review keeps its draft in the folder."""
    return antehoc.load(shutil.copytree(trained(size=224, per_class=2).folder, tmp_path / "run"))


@pytest.fixture
def server(model):
    with model.review(browser=False) as running:
        yield running


@pytest.fixture
def until():
    def wait(condition):
        deadline = time.monotonic() + 120
        while not (result := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        return result

    return wait
