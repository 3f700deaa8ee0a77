"""What the int8 fast path changes on runs' test images, and how much faster it is than fp32.

python benchmarks/fast_path.py RUN... [--most 1500]
"""

import argparse
import time
from dataclasses import asdict
from pathlib import Path

import numpy as np
from measuring import show

import antehoc
from antehoc.data.sampling import balanced_rows
from antehoc.evaluation.metrics import balanced_accuracy
from antehoc.features.geometry import peak_positions
from antehoc.model.fast_path import FastPredictor
from antehoc.model.predictor import Outputs

TIMED_BATCHES = 2
SAME_PLACE = 0.1  # of a tile's side, as in part purity


def kept(outputs: Outputs) -> dict[str, np.ndarray]:
    return {"found": outputs.found, "terms": outputs.contributions, "peaks": peak_positions(outputs.maps)}


def joined(batches: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def measure(run: Path, most: int) -> None:
    model = antehoc.load(run, precision="fp32")
    exact, geometry, path = model.predictor, model.predictor.extractor.geometry, model.run.info.fast_path
    if path is None:
        show(f"{run}: never uses int8")
        return
    show(f"{run}: validation", **asdict(path))
    fast = FastPredictor(model.net, exact.extractor.in_int8(model.net.int8_ranges), path.near_tie)
    test = model.run.dataset.split("test")
    test = test.take(balanced_rows(test.labels, most, 0))
    seconds, batches = {exact: 0.0, fast: 0.0}, []
    for number, images in enumerate(exact.extractor.images(test.pictures)):
        for predictor in (exact, fast) if number <= TIMED_BATCHES else (fast,):
            started = time.perf_counter()
            outputs = predictor.from_images(images, maps=True)
            if number:  # the first prepares the kernels
                seconds[predictor] += time.perf_counter() - started
        batches.append(kept(outputs))
    ours, theirs = joined(batches), joined(list(map(kept, exact.outputs(test.pictures, maps=True))))
    rows, leading = np.arange(len(test)), theirs["terms"].argmax(1)
    moves = (ours["peaks"] - theirs["peaks"])[rows, leading] * (geometry.columns, geometry.rows)
    has_evidence, size = theirs["terms"].max(1) > 0, exact.extractor.batch_size
    show(
        f"{run}: test",
        images=len(test),
        same_answers=(ours["found"] == theirs["found"]).all(1).mean(),
        balanced_accuracy=balanced_accuracy(ours["found"], test),
        exact_balanced_accuracy=balanced_accuracy(theirs["found"], test),
        same_peaks=(np.linalg.norm(moves, axis=1) <= SAME_PLACE)[has_evidence].mean(),
        times_as_fast=seconds[exact] / (TIMED_BATCHES * size) / (seconds[fast] / (len(test) - size)),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--most", type=int, default=1500, help="test images")
    arguments = parser.parse_args()
    for run in arguments.runs:
        measure(run, arguments.most)
