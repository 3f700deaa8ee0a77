"""What bounds feature extraction: each stage alone, and then all together, in images a second.

python benchmarks/extraction.py PHOTOS
"""

import argparse
import os
import tempfile
from collections import deque
from collections.abc import Iterable
from pathlib import Path

from measuring import seconds, show

from antehoc.config import Hardware, Settings
from antehoc.data.checking import check
from antehoc.data.images.batches import pixel_batches
from antehoc.data.readers.sources import read_dataset
from antehoc.features.building import named_backbone
from antehoc.features.sizing import extractor_for
from antehoc.system.workers import Workers

SIZE = 224
BACKBONE_BATCHES = 10


def measure(photos: Path) -> None:
    settings = Settings()
    dataset = check(read_dataset(photos, None, settings))
    extractor = extractor_for(named_backbone(settings, SIZE), dataset, settings, Workers(Hardware()))
    pictures, images = dataset.pictures, next(extractor.images(dataset.pictures))
    extractor.from_images(images)  # prepares the kernels

    def rate(batches: Iterable[object], count: int = len(pictures)) -> float:
        return count / seconds(lambda: deque(batches, maxlen=0))

    again = (extractor.from_images(images).pooled.cpu() for _ in range(BACKBONE_BATCHES))
    show(
        "extraction",
        images=len(pictures),
        decoding=rate(pixel_batches(pictures, extractor.geometry.size, extractor.batch_size)),
        backbone=rate(again, BACKBONE_BATCHES * len(images)),
        cold=rate(extractor.features(pictures)),
        cached=rate(extractor.features(pictures)),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    with tempfile.TemporaryDirectory() as cache:
        os.environ["ANTEHOC_CACHE"] = cache
        measure(parser.parse_args().photos)
