"""Whether a real shortcut is found, and what each cure is worth: the worst group on Waterbirds.

    python benchmarks/shortcuts.py FOLDER [--seeds 3] [--only NAME...] [--keep RUNS]

FOLDER has labels.csv and labels-100.csv, each with a column `place`, and boxes.csv.
"""

import argparse
from pathlib import Path

import numpy as np
from measuring import show

import antehoc

CASES = {
    "plain": ("labels.csv", None, None),
    "plain-100": ("labels-100.csv", None, None),
    "boxes": ("labels.csv", "boxes.csv", None),
    "boxes-100": ("labels-100.csv", "boxes.csv", None),
    "auto-100": ("labels-100.csv", "auto", None),
    "balanced": ("labels.csv", None, "place"),
    "boxes-balanced": ("labels.csv", "boxes.csv", "place"),
}


def measure(name: str, arguments: argparse.Namespace) -> None:
    table, subject, balance_by = CASES[name]
    subject = subject if subject in (None, "auto") else arguments.folder / subject
    worst = []
    for seed in range(arguments.seeds):
        model = antehoc.train(arguments.folder / table, subject=subject, balance_by=balance_by, seed=seed)
        if arguments.keep:
            model.save(arguments.keep / f"{name}-{seed}", overwrite=True)
        figures = model.evaluate(by="place")
        worst.append(figures.by["place"].worst_group.accuracy)
        show(
            f"{name}, seed {seed}",
            worst_group=worst[-1],
            accuracy=figures.accuracy,
            groups={each.value: each.class_accuracy for each in figures.by["place"].values},
            anchoring=model.settings.anchoring,
            findings=[finding.reason for finding in figures.findings[:2]],
        )
    show(f"{name}, mean", worst_group=float(np.mean(worst)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--keep", type=Path, help="a folder to keep the runs in")
    arguments = parser.parse_args()
    for name in arguments.only:
        measure(name, arguments)
