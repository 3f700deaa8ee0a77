"""Every feature's time beside its baseline, in one run.

    python benchmarks/speed.py PHOTOS [--annotated TABLE]

PHOTOS is a folder of class folders of JPEGs. TABLE has images, labels and attributes, and is timed against
pytorch-concepts, which must then be installed.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from measuring import Measured, command, measure, show
from PIL import Image
from step import compare_steps

import antehoc

BASELINES = Path(__file__).with_name("baselines.py")
SMALL_BATCH = 96


def side_by_side(name: str, ours: Measured, baseline: Measured) -> None:
    memory = {"gigabytes": ours.gigabytes, "baseline_gigabytes": baseline.gigabytes}
    show(
        name,
        seconds=ours.seconds,
        baseline_seconds=baseline.seconds,
        times_as_fast=baseline.seconds / ours.seconds,
        **memory,
    )


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def commands(photos: Path, run: Path, cache: Path) -> None:
    baseline = measure(BASELINES, "timm", photos)
    side_by_side("train, cold", command("train", photos, "--out", run, cache=cache), baseline)
    side_by_side("predict, bulk", command("predict", run, photos, "--json"), baseline)
    one = next(photos.rglob("*.[jJ][pP]*[gG]"))
    pairs = [(command("predict", run, one).seconds, measure("-c", "import timm").seconds) for _ in range(3)]
    ours, bare = np.min(pairs, 0).tolist()
    show("predict, one image", seconds=ours, import_timm_seconds=bare, seconds_more=ours - bare)
    cached = {
        "train, cached": ("train", photos, "--out", run.with_name("again")),
        "evaluate": ("evaluate", run),
        "report": ("report", run),
        "edit": ("edit", run, "--out", run.with_name("edited"), "--ban", "c1"),
        "export": ("export", run, run.with_name("model.onnx")),
    }
    for name, arguments in cached.items():
        took = command(*arguments, cache=cache)
        show(name, seconds=took.seconds, gigabytes=took.gigabytes)
    show("report size", megabytes=(run / "report.html").stat().st_size / 1e6)


def library(photos: Path, run: Path, scratch: Path) -> None:
    model, files = antehoc.load(run), sorted(photos.rglob("*.[jJ][pP]*[gG]"))[:SMALL_BATCH]
    model.predict(files[:8])
    show("API: predict, one image", seconds=min(seconds(lambda: model.predict(files[0])) for _ in range(5)))
    sizes = {"500 px": (500, 375), "12 megapixels": (4000, 3000)}
    for name, size in sizes.items():
        for number, file in enumerate(files[:8]):
            # Enlarged photos are smooth, and would decode faster than a camera's without this grain.
            pixels = np.asarray(Image.open(file).convert("RGB").resize(size))
            grain = np.random.default_rng(number).normal(0, 4, (*pixels.shape[:2], 1))
            Image.fromarray((pixels + grain).clip(0, 255).astype(np.uint8)).save(
                scratch / f"{name}{number}.jpg", quality=90
            )
    made = {name: sorted(scratch.glob(f"{name}*.jpg")) * (SMALL_BATCH // 8) for name in sizes}
    work = {
        "predict": lambda: model.predict(files),
        "explain": lambda: [why.concepts for why in model.explain(files)],
        **{name: lambda these=these: model.predict(these) for name, these in made.items()},
    }
    rounds = [{name: seconds(each) for name, each in work.items()} for _ in range(2)]
    best = {name: min(each[name] for each in rounds) for name in work}
    show("API: predict", images_a_second=len(files) / best["predict"])
    show("API: explain with maps", times_predict=best["explain"] / best["predict"])
    megabytes = made["12 megapixels"][0].stat().st_size / 1e6
    show(
        "API: 12 megapixels", share_of_throughput=best["500 px"] / best["12 megapixels"], megabytes=megabytes
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--annotated", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        commands(arguments.photos, scratch / "run", scratch / "cache")
        library(arguments.photos, scratch / "run", scratch)
        compare_steps()
        if table := arguments.annotated:
            ours = command(
                "train", table, "--attributes", table, "--out", scratch / "annotated", cache=scratch / "cache"
            )
            side_by_side("train with attributes, cold", ours, measure(BASELINES, "concepts", table.parent))


if __name__ == "__main__":
    main()
