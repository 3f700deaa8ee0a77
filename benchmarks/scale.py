"""Time and memory as the data grows, and a fit of 1,000 classes.

python benchmarks/scale.py FOLDER... [any option of antehoc train]     each folder, cold
python benchmarks/scale.py --synthetic 1000
"""

import argparse
import os
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from measuring import command, show
from torch import Tensor, nn

import antehoc

WIDTH, GRID = 384, 8
CLUTTER, PARTS_PER_CLASS = 200, 3


class Planted(nn.Module):
    """Stands in for a backbone: each pixel names a patch, which is that entry of a table plus noise."""

    def __init__(self, entries: int) -> None:
        super().__init__()
        self.register_buffer("table", torch.randn(entries, WIDTH))
        self.register_buffer("noise", torch.randn(256, WIDTH))
        self.pretrained_cfg = {"mean": (0, 0, 0), "std": (1 / 255,) * 3}

    def forward(self, images: Tensor) -> Tensor:
        high, low, noise = images[:, :, ::2, ::2].long().unbind(1)
        return (self.table[(256 * high + low) % len(self.table)] + 0.7 * self.noise[noise]).permute(
            0, 3, 1, 2
        )


def synthetic(classes: int, per_class: int, scratch: Path) -> None:
    """Each image holds its class's parts, each with a chance of 0.8, among clutter."""
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(classes), per_class)
    entries = rng.integers(CLUTTER, size=(len(labels), GRID * GRID))
    parts = CLUTTER + PARTS_PER_CLASS * labels[:, None] + np.arange(PARTS_PER_CLASS)
    entries[:, :PARTS_PER_CLASS] = np.where(rng.random(parts.shape) < 0.8, parts, 0)
    entries = rng.permuted(entries, axis=1).reshape(-1, GRID, GRID)
    pixels = np.stack([entries // 256, entries % 256, rng.integers(256, size=entries.shape)], -1).astype(
        np.uint8
    )
    os.environ["ANTEHOC_CACHE"] = str(scratch / "cache")
    torch.manual_seed(0)
    started = time.perf_counter()
    model = antehoc.train(
        (pixels.repeat(2, 1).repeat(2, 2), labels),
        scratch / "run",
        backbone=Planted(parts.max() + 1),
        size=2 * GRID,
    )
    show(
        f"{classes} synthetic classes",
        images=len(labels),
        seconds=time.perf_counter() - started,
        fitting=model.run.info.training_seconds,
        gigabytes=resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
        accuracy=model.test_figures.accuracy,
        concepts=len(model.concepts),
        report_megabytes=(scratch / "run" / "report.html").stat().st_size / 1e6,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("folders", type=Path, nargs="*")
    parser.add_argument("--synthetic", type=int, metavar="CLASSES")
    parser.add_argument("--cache", type=Path, help="a cache to fill, in place of a temporary one")
    arguments, options = parser.parse_known_args()
    for folder in arguments.folders:
        with tempfile.TemporaryDirectory() as scratch:
            took = command(
                "train",
                folder,
                "--out",
                Path(scratch, "run"),
                "--json",
                *options,
                cache=arguments.cache or Path(scratch, "cache"),
            )
            figures = {
                name: took.last_json()[name] for name in ("accuracy", "reference_accuracy", "concepts")
            }
            images = len(antehoc.load(Path(scratch, "run")).run.dataset)
            show(folder.name, images=images, seconds=took.seconds, gigabytes=took.gigabytes, **figures)
    if arguments.synthetic:
        with tempfile.TemporaryDirectory() as scratch:
            synthetic(arguments.synthetic, 20, Path(scratch))


if __name__ == "__main__":
    main()
