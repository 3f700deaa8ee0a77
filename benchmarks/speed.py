"""Every feature's time beside its baseline, in one run.

    python benchmarks/speed.py PHOTOS... [--annotated TABLE] [--avx2] [--ratios-only]

Each PHOTOS is a folder of class folders of JPEGs; give a small and a large one. TABLE has images, labels and
attributes, and is timed against pytorch-concepts, which must then be installed. OpenVINO is timed if it is.
"""

import argparse
import os
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from statistics import median

import numpy as np
from measuring import Measured, command, measure, photos_in, seconds, show
from PIL import Image
from step import compare_steps

import antehoc

BASELINES = Path(__file__).with_name("baselines.py")
AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}
SMALL_BATCH = 64
ROUNDS = 5


def side_by_side(name: str, ours: Measured, baseline: Measured, **more: object) -> None:
    show(
        name,
        seconds=ours.seconds,
        baseline_seconds=baseline.seconds,
        times_as_fast=baseline.seconds / ours.seconds,
        gigabytes=ours.gigabytes,
        baseline_gigabytes=baseline.gigabytes,
        **more,
    )


def ratios(photos: Path, scratch: Path) -> None:
    """Whole processes. The baseline runs between the two that it is compared with."""
    run, cache = scratch / "run", scratch / "cache"
    trained = command("train", photos, "--out", run, cache=cache)
    baseline = measure(BASELINES, "timm", photos)
    side_by_side("train, cold", trained, baseline, size=antehoc.load(run).settings.size)
    path = antehoc.load(run).run.info.fast_path
    predicted = command("predict", run, photos, "--json")
    side_by_side("predict, bulk", predicted, baseline, may_use_int8=bool(path and path.is_taken))
    if find_spec("openvino"):
        measure(BASELINES, "convert", converted := scratch / "backbone.xml")
        theirs = measure(BASELINES, "openvino", photos, converted)
        side_by_side(
            "predict, bulk, beside OpenVINO", predicted, theirs, precision=theirs.last_json()["precision"]
        )
    one = photos_in(photos)[0]
    command("export", run, exported := scratch / "model.onnx")
    rounds = [
        (command("predict", run, one), command("predict", exported, one), measure("-c", "import torch"))
        for _ in range(ROUNDS)
    ]
    of_run, of_file, bare = (median(each.seconds for each in column) for column in zip(*rounds, strict=True))
    show("predict, one image", seconds=of_run, exported_seconds=of_file, import_torch_seconds=bare)


def commands(photos: Path, scratch: Path) -> None:
    run, cache = scratch / "run", scratch / "cache"
    others = {
        "explain, bulk": ("explain", run, photos, "--json"),
        "train, cached": ("train", photos, "--out", scratch / "again"),
        "evaluate": ("evaluate", run),
        "report": ("report", run),
        "edit": ("edit", run, "--out", scratch / "edited", "--ban", "c1"),
        "export": ("export", run, scratch / "model.onnx"),
    }
    for name, arguments in others.items():
        took = command(*arguments, cache=cache)
        show(name, seconds=took.seconds, gigabytes=took.gigabytes)
    command("edit", run, "--out", scratch / "subject", "--subject", "auto", cache=cache)
    whole, subject = (command("predict", each, photos, "--json") for each in (run, scratch / "subject"))
    show(
        "predict with a subject, bulk", seconds=subject.seconds, times_as_long=subject.seconds / whole.seconds
    )
    show("report size", megabytes=(run / "report.html").stat().st_size / 1e6)


def library(photos: Path, scratch: Path) -> None:
    """The same from Python, on the cache that the commands have filled."""
    os.environ["ANTEHOC_CACHE"] = str(scratch / "cache")
    model = antehoc.load(scratch / "run")
    calls = {
        "train, cached": lambda: antehoc.train(photos, scratch / "from python"),
        "load": lambda: antehoc.load(scratch / "run"),
        "evaluate": model.evaluate,
        "report": model.report,
        "edit": lambda: model.edit(ban="c1"),
        "export": lambda: model.export(scratch / "model.onnx"),
    }
    for name, call in calls.items():
        show(f"API: {name}", seconds=seconds(call))


def per_image(photos: Path, scratch: Path) -> None:
    """What does not depend on the size of the data."""
    run, files = scratch / "run", photos_in(photos)[:SMALL_BATCH]
    model = antehoc.load(run)
    model.predict(files[:8])
    one = median(seconds(lambda: model.predict(files[0])) for _ in range(ROUNDS))
    show("API: predict, one image", seconds=one)
    small, large = (
        resized(files[:8], size, scratch) * (len(files) // 8) for size in ((500, 375), (4000, 3000))
    )
    work = (
        lambda: model.predict(files),
        lambda: [why.concepts for why in model.explain(files)],
        lambda: model.predict(small),
        lambda: model.predict(large),
    )
    predict, explain, on_small, on_large = np.array([list(map(seconds, work)) for _ in range(ROUNDS)]).T
    show("API: predict", images_a_second=len(files) / median(predict))
    show("API: explain with maps", times_predict=median(explain / predict))
    megabytes = large[0].stat().st_size / 1e6
    show("API: 12 megapixels", share_of_throughput=median(on_small / on_large), megabytes=megabytes)


def resized(files: list[Path], size: tuple[int, int], folder: Path) -> list[Path]:
    """Enlarged photos are smooth, and would decode faster than a camera's without the grain added here."""
    paths = [folder / f"{size[0]}-{number}.jpg" for number in range(len(files))]
    for file, path in zip(files, paths, strict=True):
        pixels = np.asarray(Image.open(file).convert("RGB").resize(size))
        grain = np.random.default_rng(0).normal(0, 4, (*pixels.shape[:2], 1))
        Image.fromarray((pixels + grain).clip(0, 255).astype(np.uint8)).save(path, quality=90)
    return paths


def with_attributes(table: Path, scratch: Path) -> None:
    ours = command(
        "train", table, "--attributes", table, "--out", scratch / "run", "--json", cache=scratch / "cache"
    )
    theirs = measure(BASELINES, "concepts", table)
    accuracy, baseline_accuracy = (each.last_json()["accuracy"] for each in (ours, theirs))
    side_by_side(
        "train with attributes, cold", ours, theirs, accuracy=accuracy, baseline_accuracy=baseline_accuracy
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--annotated", type=Path)
    parser.add_argument("--avx2", action="store_true", help="cap every library at AVX2: a CPU without bf16")
    parser.add_argument("--ratios-only", action="store_true", help="only what has a baseline process")
    arguments = parser.parse_args()
    if arguments.avx2 and not AVX2.items() <= os.environ.items():  # the libraries read these as they load
        os.execve(sys.executable, sys.orig_argv, os.environ | AVX2)
    with tempfile.TemporaryDirectory() as name:
        for number, photos in enumerate(arguments.photos):
            scratch = Path(name, str(number))
            show(photos.name, images=len(photos_in(photos)))
            ratios(photos, scratch)
            if not arguments.ratios_only:
                commands(photos, scratch)
                library(photos, scratch)
        if not arguments.ratios_only:
            per_image(photos, scratch)
            compare_steps(methods=False)
        if arguments.annotated:
            with_attributes(arguments.annotated, Path(name, "annotated"))


if __name__ == "__main__":
    main()
