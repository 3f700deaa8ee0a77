"""The time of tiles, a subject, the audit, edits, an update, the review, monitor and several labels.

    python benchmarks/features.py PHOTOS... [--size 112] [--only NAME...] [--cache FOLDER]

Each PHOTOS is a folder of class folders of JPEGs; give a small and a large one. The other kinds of data are
made from it. Each command starts with the cache of those before it, and the Python call with its command's.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import command, photos_in, seconds, show
from PIL import Image

import antehoc
from antehoc.concepts.audit.checks import audit
from antehoc.concepts.statistics import concept_statistics
from antehoc.model.predictor import Predictor

NEW_SHARE = 10  # an update brings one image in so many
STRIP = 4  # photos side by side, which are seen in as many tiles
MONITORED, MOST_STRIPPED = 2_000, 4_000  # photos, at most


def table(path: Path, files: list[Path], labels: list[str]) -> Path:
    pd.DataFrame({"image": [file.absolute() for file in files], "label": labels}).to_csv(path, index=False)
    return path


def strips(files: list[Path], labels: list[str], side: int, folder: Path) -> Path:
    """Each shows photos of one class."""
    for label, its_files in pd.Series(files).groupby(labels):
        (folder / label).mkdir(parents=True)
        photos = [np.asarray(Image.open(file).convert("RGB").resize((side, side))) for file in its_files]
        for start in range(len(photos) // STRIP):
            Image.fromarray(np.hstack(photos[start * STRIP :][:STRIP])).save(folder / label / f"{start}.jpg")
    return folder


def both(
    name: str, arguments: tuple[object, ...], call: Callable[[], object], may_alarm: bool = False
) -> None:
    took = command(*arguments, may_alarm=may_alarm)
    show(name, command_seconds=took.seconds, gigabytes=took.gigabytes, python_seconds=seconds(call))


def audited(model: antehoc.Classifier) -> float:
    predictor = Predictor(model.net, model.run.learning(model.predictor.extractor))
    found = concept_statistics(
        predictor, model.run.dataset.split("train"), model.concepts, None, only_new=True
    )
    return seconds(partial(audit, predictor, model.run.dataset, model.concepts, found.evidence))


def reviewed(model: antehoc.Classifier) -> dict[str, float]:
    """`antehoc review` makes this very call."""
    started, times = time.perf_counter(), {}
    with model.review(browser=False) as server:
        for name, key in (("first_model_seconds", "isCurrent"), ("candidates_seconds", "phase")):
            while bool(server.session.state()[key]) == (key == "phase"):
                time.sleep(0.1)
            times[name] = time.perf_counter() - started
    return times


def measure(photos: Path, size: int, only: list[str], scratch: Path) -> None:
    files = photos_in(photos)
    labels = [file.relative_to(photos).parts[0] for file in files]
    show(photos.name, images=len(files))
    is_old = np.arange(len(files)) % NEW_SHARE > 0
    old, new = (
        table(scratch / name, np.array(files)[rows].tolist(), np.array(labels)[rows].tolist())
        for name, rows in (("old.csv", is_old), ("new.csv", ~is_old))
    )

    def train(name: str, data: Path, **options: object) -> None:
        flags = [each for key, value in options.items() for each in (f"--{key}", value)]
        arguments = ("train", data, "--out", scratch / name, *flags)
        both(name, arguments, partial(antehoc.train, data, scratch / f"{name} again", **options))

    def refit(name: str, arguments: tuple[object, ...], call: Callable[..., object]) -> None:
        both(name, (*arguments, "--out", scratch / name), partial(call, out=scratch / f"{name} again"))

    train("train", old, size=size)
    run = scratch / "train"
    model = antehoc.load(run)
    typical = sorted(model.concepts, key=lambda each: each.reach.images)[len(model.concepts) // 2].id
    watched = files[:: max(len(files) // MONITORED, 1)]
    several = [f"{label}|group {sum(label.encode()) % 3}" for label in labels]
    several[:3] = [f"group {number}" for number in range(3)]  # which shows that they are labels
    work = {
        "audit": lambda: show("audit", python_seconds=audited(model)),
        "ban": lambda: refit("ban", ("edit", run, "--ban", typical), partial(model.edit, typical)),
        "update": lambda: refit("update", ("update", run, new), partial(model.update, new)),
        "review": lambda: show("review", **reviewed(model)),
        "monitor": lambda: both(
            f"monitor, {len(watched)} images",
            ("monitor", run, *watched, "--out", scratch / "monitor.html"),
            partial(model.monitor, watched, scratch / "monitor again.html"),
            may_alarm=True,
        ),
        "labels": lambda: train("several labels", table(scratch / "several.csv", files, several), size=size),
        "subject": lambda: train("subject", old, size=size, subject="auto"),
        "tiles": lambda: train(
            "tiles", strips(files[:MOST_STRIPPED], labels[:MOST_STRIPPED], 224, scratch / "strips")
        ),
    }
    for name in only or work:
        work[name]()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--size", type=int, default=224, help="but for the tiles, which choose their own")
    parser.add_argument("--only", nargs="+", default=[], help="audit, ban, update, review, monitor, ...")
    parser.add_argument("--cache", type=Path, help="a cache to fill, in place of a temporary one")
    arguments = parser.parse_args()
    for photos in arguments.photos:
        with tempfile.TemporaryDirectory() as name:
            os.environ["ANTEHOC_CACHE"] = str(arguments.cache or Path(name, "cache"))
            measure(photos, arguments.size, arguments.only, Path(name))
