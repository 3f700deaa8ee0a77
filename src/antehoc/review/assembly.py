"""Gathering what a review page shows: the run's facts, and the images most worth seeing."""

from itertools import chain, islice
from typing import Any

import numpy as np

from antehoc.concepts.audit.finding import Exhibit
from antehoc.concepts.bank import Concepts
from antehoc.config import parse
from antehoc.data.dataset import Dataset
from antehoc.data.images.decoding import load_batches
from antehoc.data.sampling import balanced_rows
from antehoc.errors import ImageError
from antehoc.evaluation.changes import stored_consequences
from antehoc.evaluation.evaluate import Measurements
from antehoc.evaluation.figures import Evaluation
from antehoc.explanation.predicting import explain_batch
from antehoc.model.predictor import Predictor
from antehoc.review.contents import Case, Contents
from antehoc.storage.folder import EXHIBITS
from antehoc.storage.run import Run
from antehoc.system.arrays import Floats

MOST_MISTAKES = 100
MOST_CASES = 150
SURE = 0.9  # both heads at least this sure of one other class make a label suspect


def pick_cases(predictor: Predictor, run: Run, dataset: Dataset, measured: Measurements) -> tuple[Case, ...]:
    """Likely wrong labels, then the surest mistakes, then right answers from every class in turn."""
    images = measured.images
    wrong = images["answer"] != dataset.labels
    sureness = np.minimum(images["probability"], images["reference_probability"])
    suspect = wrong & (images["concept_answer"] == images["reference_answer"]) & (sureness >= SURE)
    mistakes = sorted(np.flatnonzero(wrong), key=lambda row: (not suspect[row], -images["probability"][row]))
    right = np.flatnonzero(~wrong)
    rows = mistakes[:MOST_MISTAKES]
    rows += right[balanced_rows(dataset.labels[right], MOST_CASES - len(rows), 0)].tolist()

    pictures = [dataset.pictures[row] for row in rows]
    extractor = predictor.extractor
    loaded = chain.from_iterable(load_batches(pictures, extractor.geometry.size, extractor.batch_size))
    cases: list[Case] = []
    for outputs in predictor.outputs(pictures, maps=True):
        seen = []
        for picture, image in islice(loaded, len(outputs.logits)):
            if isinstance(image, ImageError):
                raise image
            seen.append((picture, image))
        for explanation in explain_batch(run.net, run.info, seen, outputs):
            row = rows[len(cases)]
            verdict: Any = "suspect_label" if suspect[row] else "mistake" if wrong[row] else "correct"
            cases.append(Case(explanation, dataset.classes[dataset.labels[row]], verdict))
    return tuple(cases)


def assemble(run: Run, title: str, evaluation: Evaluation, cases: tuple[Case, ...]) -> Contents:
    info, settings = run.info, run.info.settings
    counts = {name: int((run.dataset.splits == name).sum()) for name in ("train", "val")}
    facts = {
        "Method": settings.method,
        "Backbone": f"{settings.backbone} ({settings.tune})",
        "Image size": str(info.geometry),
        "Training images": f"{counts['train']:,}",
        "Validation images": f"{counts['val']:,}",
        "Images judged here": f"{evaluation.images:,}",
        "Seed": str(settings.seed),
    }
    if info.subject:
        facts["Looks only at the subject"] = (
            "learned from boxes" if info.subject == "boxes" else "found by itself"
        )
    if settings.balance_by:
        facts["Balanced by"] = settings.balance_by
    return Contents(
        title=title,
        run=info.id,
        backbone=settings.backbone,
        facts=facts,
        classes=info.classes,
        concepts=Concepts(info.concepts),
        weights=_typical_weights(run, cases),
        can_ban=not info.method.why_no_bans,
        evaluation=evaluation,
        history=run.history,
        notes=tuple(dict.fromkeys((*run.dataset.notes, *evaluation.notes))),
        edits=info.edits,
        cases=cases,
        normal=settings.normal or None,
        tiles=info.tiles,
        exhibits=parse(list[list[Exhibit]], run.exhibits, f"{EXHIBITS} is damaged"),
        consequences=stored_consequences(run),
        has_subject=info.subject is not None,
    )


def _typical_weights(run: Run, cases: tuple[Case, ...]) -> Floats:
    if (shared := run.net.classifier.shared_weights()) is not None:
        return shared.detach().cpu().numpy()
    blank = np.zeros((len(run.info.classes), len(run.info.concepts)), np.float32)
    return sum((case.explanation.weights / len(cases) for case in cases), blank)
