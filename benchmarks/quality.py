"""How good default models are: against a linear probe, across seeds and, on CUB, against annotated parts.

python benchmarks/quality.py DATA [--seeds 2] [--cub] [any option of antehoc train]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from measuring import command, show
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import antehoc
from antehoc.evaluation.metrics import stability

NEAR = 0.1  # of the image's shorter side
TOP_IMAGES = 10


def probe_accuracy(model: antehoc.Classifier) -> float:
    """scikit-learn's logistic regression on the same pooled features, its penalty chosen on validation."""
    parts = [model.run.dataset.split(name) for name in ("train", "val", "test")]
    train, val, test = (
        (model.predictor.extractor.pooled(part.pictures).cpu().numpy(), part.labels) for part in parts
    )
    probes = [make_pipeline(StandardScaler(), LogisticRegression(C=c, max_iter=300)) for c in (0.01, 0.1, 1)]
    best = max(probes, key=lambda probe: probe.fit(*train).score(*val))
    return best.fit(*(np.concatenate(pair) for pair in zip(train, val, strict=True))).score(*test)


def part_purity(model: antehoc.Classifier, data: Path) -> float:
    """Of a concept's strongest test images whose answer uses it, the share that peak near one body part."""
    root = next(data.rglob("images.txt")).parent
    names = dict(line.split(maxsplit=1) for line in (root / "parts/parts.txt").read_text().splitlines())
    files = dict(line.split() for line in (root / "images.txt").read_text().splitlines())
    places: dict[str, list[tuple[str, float, float]]] = {}
    for image, part, x, y, visible in map(str.split, (root / "parts/part_locs.txt").read_text().splitlines()):
        if visible == "1":
            name = names[part].removeprefix("left ").removeprefix("right ")
            places.setdefault(Path(files[image]).name, []).append((name, float(x), float(y)))
    uses: dict[str, list[tuple[float, set[str]]]] = {}
    for why in model.iter_explain(model.run.dataset.split("test").pictures):
        reach = NEAR * min(why.original_size)
        for term in why.concepts:
            near = {
                name
                for name, *at in places[Path(why.image).name]
                if np.hypot(*np.subtract(at, term.peak)) <= reach
            }
            uses.setdefault(term.id, []).append((term.activation, near))
    purities = []
    for seen in uses.values():
        top = [near for _, near in sorted(seen, key=lambda use: -use[0])[:TOP_IMAGES]]
        purities.append(
            max((sum(name in near for near in top) for name in set().union(*top)), default=0) / len(top)
        )
    return float(np.mean(purities))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--cub", action="store_true", help="also measure part purity")
    parser.add_argument("--keep", type=Path, help="a folder to keep the runs in")
    arguments, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        activations = []
        for seed in range(arguments.seeds):
            out = (arguments.keep or Path(scratch)) / f"seed{seed}"
            took = command("train", arguments.data, "--out", out, "--seed", seed, "--overwrite", *options)
            model = antehoc.load(out)
            figures = model.test_figures
            show(
                f"seed {seed}",
                seconds=took.seconds,
                fitting=model.run.info.training_seconds,
                gigabytes=took.gigabytes,
                size=model.settings.size,
                **figures.figures(),
            )
            show(
                "curves",
                deleted=figures.deletion_curve,
                at_random=figures.random_deletion_curve,
                corrected=figures.correction_curve,
            )
            if seed == 0:
                show("linear probe", accuracy=probe_accuracy(model))
                test = model.run.dataset.split("test").pictures
                if arguments.cub:
                    show("part purity", purity=part_purity(model, arguments.data))
            if arguments.seeds > 1:
                activations += [model.predictor.activations(test)]
    if activations:
        show(
            "stability",
            correlation=float(np.mean([stability(activations[0], other) for other in activations[1:]])),
        )


if __name__ == "__main__":
    main()
