"""Small images that the tests of the readers write for themselves."""

import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def photo():
    """A textured image, another one for every seed."""

    def draw(seed, size=(48, 40)):
        coarse = np.random.default_rng(seed).integers(0, 256, (10, 12, 3), dtype=np.uint8)
        return Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC)

    return draw


@pytest.fixture
def tree(tmp_path, photo):
    """Write a different photo to each relative path, and return the folder."""

    def write(*names):
        for seed, name in enumerate(names):
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            photo(seed).save(path, "PNG")
        return tmp_path

    return write


@pytest.fixture
def listed():
    """A data set as {name: (class, split)}."""

    def describe(dataset):
        rows = zip(dataset.pictures, dataset.labels, dataset.splits, strict=True)
        return {picture.name: (dataset.classes[label], split) for picture, label, split in rows}

    return describe
