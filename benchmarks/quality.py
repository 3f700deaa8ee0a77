"""How good default models are on a suite of data sets, beside a class-weighted linear probe.

    python benchmarks/quality.py DATA... [--seeds 3] [--folds 3] [--attributes] [--precision fp32]

Features come from the cache after the first time. With --folds, the figures are those of cross-validation on
the training images, by which to judge a change; without, those of the test images. CUB's folder also gets
part purity and stability, and a table with `Mask_images` beside it the share of defects pointed at,
also once ten boxes have taught a concept. One with `objects.csv` beside it gets that share for its labels.
"""

import argparse
import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import show
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import antehoc
from antehoc.config import DEFAULT_BACKBONE
from antehoc.data.checking import check
from antehoc.data.dataset import Dataset, Picture
from antehoc.data.readers.sources import read_dataset
from antehoc.data.splits import assign_splits
from antehoc.evaluation.metrics import stability
from antehoc.explanation.predicting import explain_checked
from antehoc.features.geometry import peak_positions

NEAR_PART = 0.1  # of the image's shorter side
NEAR_MASK = 32  # pixels
TOP_IMAGES = 10
TAUGHT_BOXES = 10
FIGURES = (
    "accuracy",
    "balanced_accuracy",
    "auc",
    "mean_average_precision",
    "reference_mean_average_precision",
    "reference_balanced_accuracy",
    "calibration_error",
    "concepts",
)

# A concept, its activation, its contribution, and its peak in pixels.
Term = tuple[int, float, float, np.ndarray]


def probe(model: antehoc.Classifier) -> dict[str, float]:
    """scikit-learn's logistic regression on the same pooled features, its penalty chosen on validation."""
    parts = [model.run.dataset.split(name) for name in ("train", "val", "test")]
    train, val, test = (
        (model.predictor.extractor.pooled(part.pictures).cpu().numpy(), part.labels) for part in parts
    )
    probes = [
        make_pipeline(StandardScaler(), LogisticRegression(C=c, max_iter=300, class_weight="balanced"))
        for c in (0.001, 0.01, 0.1, 1)
    ]
    best = max(probes, key=lambda each: balanced_accuracy_score(val[1], each.fit(*train).predict(val[0])))
    best.fit(*(np.concatenate(pair) for pair in zip(train, val, strict=True)))
    figures = {"probe_balanced_accuracy": balanced_accuracy_score(test[1], best.predict(test[0]))}
    if len(model.classes) == 2:
        figures["probe_auc"] = roc_auc_score(test[1], best.decision_function(test[0]))
    return figures


def explained(model: antehoc.Classifier) -> Iterator[tuple[Picture, int, int, list[Term]]]:
    """Each test image with its label, its answer, and the answer's terms."""
    test = model.run.dataset.split("test")
    images = zip(test.pictures, test.labels.tolist(), strict=True)
    for outputs in model.predictor.outputs(test.pictures, maps=True):
        for row, answer in enumerate(outputs.answers.tolist()):
            picture, label = next(images)
            used = np.flatnonzero(outputs.weights[row, answer])
            peaks = peak_positions(outputs.maps[row, used]) * Image.open(picture.source).size
            terms = zip(
                used, outputs.activations[row, used], outputs.contributions[row, used], peaks, strict=True
            )
            yield picture, label, answer, list(terms)


def part_places(root: Path) -> dict[str, list[tuple[str, tuple[float, float]]]]:
    """By image, CUB's visible body parts, with left and right as one."""
    names = dict(line.split(maxsplit=1) for line in (root / "parts/parts.txt").read_text().splitlines())
    files = dict(line.split() for line in (root / "images.txt").read_text().splitlines())
    places = defaultdict(list)
    for image, part, x, y, visible in map(str.split, (root / "parts/part_locs.txt").read_text().splitlines()):
        if visible == "1":
            name = names[part].removeprefix("left ").removeprefix("right ")
            places[files[image]].append((name, (float(x), float(y))))
    return places


def part_purity(model: antehoc.Classifier, root: Path) -> float:
    """Of a concept's strongest test images whose answer uses it, the share that peak near one body part."""
    places, uses = part_places(root), defaultdict(list)
    for picture, _, _, terms in explained(model):
        reach = NEAR_PART * min(Image.open(picture.source).size)
        for concept, activation, _, peak in terms:
            near = {name for name, at in places[picture.name] if np.hypot(*(peak - at)) <= reach}
            uses[concept].append((activation, near))
    purities = []
    for seen in uses.values():
        top = [near for _, near in sorted(seen, key=lambda use: -use[0])[:TOP_IMAGES]]
        hits = [sum(name in near for near in top) for name in set().union(*top)]
        purities.append(max(hits, default=0) / len(top))
    return float(np.mean(purities))


def pointing(model: antehoc.Classifier, masks: Path) -> float:
    """Of all defective images, the share that are found, with the largest term peaking near the mask."""
    hits = []
    for picture, label, answer, terms in explained(model):
        if label == model.net.task.normal:
            continue
        files = masks.glob(f"{Path(picture.name).stem}_mask*") if answer == label else ()
        defects = [np.argwhere(Image.open(file).convert("L"))[:, ::-1] for file in files]
        peak = max(terms, key=lambda term: term[2])[3] if terms else None
        hits.append(any((np.hypot(*(pixels - peak).T) <= NEAR_MASK).any() for pixels in defects))
    return float(np.mean(hits))


def pointing_at_objects(model: antehoc.Classifier, table: Path) -> float:
    """Of the labels that are rightly found, the share whose largest term peaks in a box of that label."""
    boxes = pd.read_csv(table).set_index(["image", "label"]).sort_index()
    pictures, hits = model.run.dataset.split("test").pictures, []
    for why in explain_checked(model.predictor, model.run.info, pictures):
        for label in why.labels:
            if (why.image, label) in boxes.index:
                own, (x, y) = boxes.loc[[(why.image, label)]], why.of(label).concepts[0].peak
                hits.append(
                    ((own.x <= x) & (x <= own.x + own.width) & (own.y <= y) & (y <= own.y + own.height)).any()
                )
    return float(np.mean(hits))


def mask_boxes(model: antehoc.Classifier, masks: Path) -> pd.DataFrame:
    """The bounding boxes of the masks of ten training images, drawn at random."""
    pictures, rows = list(model.run.dataset.split("train").pictures), []
    random.Random(model.settings.seed).shuffle(pictures)
    for picture in pictures:
        files = sorted(masks.glob(f"{Path(picture.name).stem}_mask*"))
        if box := files and Image.open(files[0]).convert("L").getbbox():
            rows.append((picture.source, *box))
    return pd.DataFrame(rows[:TAUGHT_BOXES], columns=["image", "x1", "y1", "x2", "y2"])


def datasets(dataset: Dataset, folds: int, seed: int) -> Iterator[Dataset]:
    """The data set with its splits; or, for each fold, its training images with that fold as the test."""
    if not folds:
        yield assign_splits(dataset, seed)
        return
    train = assign_splits(dataset, 0).split("train", "val")
    folding = StratifiedGroupKFold(folds, shuffle=True, random_state=seed)
    for _, held_out in folding.split(train.labels, train.labels, train.groups):
        splits = np.where(np.isin(np.arange(len(train)), held_out), "test", "train")
        yield assign_splits(replace(train, splits=splits, made_splits=()), seed)


def measure(data: Path, arguments: argparse.Namespace) -> None:
    checked = check(read_dataset(data, data if arguments.attributes else None))
    cub, masks = next(data.glob("**/images.txt"), None), data.parent / "Mask_images"
    results, activations = defaultdict(list), []
    for seed in range(arguments.seeds):
        for dataset in datasets(checked, arguments.folds, seed):
            options = {name: getattr(arguments, name) for name in ("backbone", "subject", "precision")}
            model = antehoc.train(dataset, seed=seed, **options)
            found = model.evaluate().figures()
            figures = {name: found[name] for name in FIGURES if name in found}
            if dataset.tags is None:
                figures |= probe(model)
            elif (objects := data.parent / "objects.csv").exists():
                figures["pointing"] = pointing_at_objects(model, objects)
            figures |= {
                "anchoring": model.settings.anchoring,
                "fitting_seconds": model.run.info.training_seconds,
            }
            if cub:
                figures["purity"] = part_purity(model, cub.parent)
            if masks.is_dir():
                taught = model.edit(teach={"defect": mask_boxes(model, masks)})
                figures |= {"pointing": pointing(model, masks), "taught_pointing": pointing(taught, masks)}
                figures["taught_auc"] = taught.test_figures.auc
            if not arguments.folds:
                activations.append(model.predictor.activations(dataset.split("test").pictures))
            if arguments.keep:
                model.save(
                    arguments.keep / f"{data.parent.name if data.is_file() else data.name}-{seed}",
                    overwrite=True,
                )
            show(f"{data}, seed {seed}", seen_at=str(model.run.info.geometry), **figures)
            for name, value in figures.items():
                results[name].append(value)
    if len(activations) > 1:
        results["stability"] = [stability(*pair) for pair in combinations(activations, 2)]
    show(f"{data}, mean", **{name: float(np.mean(values)) for name, values in results.items()})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--folds", type=int, default=0)
    parser.add_argument("--backbone", default=DEFAULT_BACKBONE)
    parser.add_argument("--attributes", action="store_true", help="use the data's own attributes")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--subject", help="auto, or a table of boxes")
    parser.add_argument("--keep", type=Path, help="a folder to keep the runs in")
    arguments = parser.parse_args()
    for data in arguments.data:
        measure(data, arguments)
