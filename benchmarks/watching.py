"""How often `monitor` and familiarity raise an alarm: on fresh images, on changed ones and on strangers.

    python benchmarks/watching.py DATA... [--tries 20]

A fifth of the classes, if there are at least five, are held out to be the new ones. Half of the test
images stay the run's own, and the rest are the fresh ones. The other data sets give the unrelated images.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from measuring import show
from PIL import Image, ImageDraw, ImageFilter

import antehoc
from antehoc.data.checking import check
from antehoc.data.dataset import Dataset, Picture
from antehoc.data.images.decoding import decode
from antehoc.data.images.fingerprints import as_checked
from antehoc.data.readers.sources import read_dataset
from antehoc.data.splits import assign_splits
from antehoc.features.backbone import Features
from antehoc.features.extractor import FeatureExtractor

BATCH, CHANGED = 200, 20


def stamped(image: Image.Image) -> Image.Image:
    side, draw = min(image.size), ImageDraw.Draw(image)
    draw.rectangle((0.03 * side, 0.03 * side, 0.33 * side, 0.14 * side), "white")
    draw.text((0.18 * side, 0.085 * side), "LAB 7", "black", anchor="mm", font_size=0.08 * side)
    return image


def blurred(image: Image.Image) -> Image.Image:
    return image.filter(ImageFilter.GaussianBlur(min(image.size) / 120))


def junk() -> list[Picture]:
    rng = np.random.default_rng(1)
    plain = [np.full((200, 300, 3), colour, np.uint8) for colour in rng.integers(256, size=(10, 3))]
    noise = [rng.integers(256, size=(side, side, 3), dtype=np.uint8) for side in range(50, 550, 50)]
    return list(map(as_checked, plain + noise))


def remembering(extractor: FeatureExtractor) -> None:
    """The tries draw from the same images, so each goes through the backbone once."""
    seen, look = {}, extractor.from_images

    def from_images(images: torch.Tensor) -> Features:
        keys = [hash(image.numpy().tobytes()) for image in images]
        if new := [row for row, key in enumerate(keys) if key not in seen]:
            seen.update(zip((keys[row] for row in new), look(images[new]).each(), strict=True))
        found = [seen[key] for key in keys]
        return Features(*(torch.cat([each[field] for each in found]) for field in (0, 1)))

    extractor.from_images = from_images


def flagged(model: antehoc.Classifier, pictures: list[Picture]) -> np.ndarray:
    scores = np.concatenate([each.familiarity for each in model.predictor.outputs(pictures)])
    return scores < model.run.info.familiar_from


def measure(name: str, dataset: Dataset, unrelated: list[Picture], tries: int) -> None:
    rng, count = np.random.default_rng(0), len(dataset.classes)
    is_new = dataset.labels >= count - count // 5
    is_fresh = (dataset.splits == "test") & (rng.random(len(dataset)) < 0.5)
    known = dataset.take(np.flatnonzero(~is_new & ~is_fresh)).in_classes(
        dataset.classes[: count - count // 5]
    )
    model, test = antehoc.train(known), dataset.take(np.flatnonzero(~is_new & (dataset.splits == "test")))
    own, strangers = (
        flagged(model, test.pictures),
        dataset.take(np.flatnonzero(is_new & (dataset.splits == "test"))),
    )
    by_class = [own[test.labels == label].mean() for label in np.unique(test.labels)]
    figures = {
        "own": own.mean(),
        "worst_class": max(by_class),
        "classes_over_5": np.mean(np.array(by_class) > 0.05),
    }
    figures |= {"junk": flagged(model, junk()).mean(), "unrelated": flagged(model, unrelated).mean()}
    if len(strangers):
        figures["other_classes"] = flagged(model, strangers.pictures).mean()
    show(f"{name}: unfamiliar", **figures)

    remembering(model.predictor.extractor)
    fresh = [dataset.pictures[row] for row in np.flatnonzero(~is_new & is_fresh)[: 2 * BATCH]]
    pools = {
        change.__name__: [change(decode(each)[0]) for each in fresh[: 2 * CHANGED]]
        for change in (stamped, blurred)
    }
    alarms = {kind: [] for kind in ("fresh", *pools, *(["new_class"] if len(strangers) else []))}
    for _ in range(tries):
        if len(strangers):
            pools["new_class"] = strangers.take(strangers.rows_of(rng.choice(strangers.labels))).pictures
        for kind, found in alarms.items():
            pool = pools.get(kind, [])
            changed = [pool[row] for row in rng.permutation(len(pool))[:CHANGED]]
            plain = fresh if kind in ("fresh", "new_class") else fresh[2 * CHANGED :]
            if kind == "fresh" or len(found) < max(tries // 4, 1):
                batch = [plain[row] for row in rng.permutation(len(plain))[: BATCH - len(changed)]] + changed
                found.append([change.kind for change in model.monitor(batch).changes])
    show(
        f"{name}: alarms",
        fresh_images=len(fresh),
        **{kind: f"{sum(map(bool, found))}/{len(found)}" for kind, found in alarms.items()},
    )
    show(f"{name}: by", **{kind: sorted(set().union(*found)) for kind, found in alarms.items()})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--tries", type=int, default=20)
    arguments = parser.parse_args()
    sets = {str(path): assign_splits(check(read_dataset(path)), 0) for path in arguments.data}
    for name, dataset in sets.items():
        others = [
            each
            for other in sets.values()
            if other is not dataset
            for each in other.split("test").pictures[:40]
        ]
        measure(name, dataset, others, arguments.tries)
