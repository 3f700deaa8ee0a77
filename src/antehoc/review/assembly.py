"""Gathering what a review page shows: the run's facts, and the images most worth seeing."""

from itertools import chain, zip_longest

import numpy as np

from antehoc.concepts.audit.finding import Exhibit
from antehoc.concepts.bank import Concepts
from antehoc.concepts.statistics import SURVEYED_IMAGES
from antehoc.config import parse
from antehoc.data.dataset import Dataset
from antehoc.data.sampling import balanced_rows, balanced_sample
from antehoc.evaluation.changes import stored_consequences
from antehoc.evaluation.evaluate import Measurements
from antehoc.evaluation.figures import Evaluation
from antehoc.explanation.predicting import explain_checked
from antehoc.model.predictor import Predictor
from antehoc.review.contents import Case, Contents
from antehoc.review.listing import listing
from antehoc.storage.folder import EXHIBITS
from antehoc.storage.run import Run
from antehoc.system.arrays import Floats

MOST_MISTAKES = 300
RIGHT_ANSWERS = (50, 150)  # the fewest, and the most: they fill up what the mistakes leave of that


def pick_cases(predictor: Predictor, run: Run, dataset: Dataset, measured: Measurements) -> tuple[Case, ...]:
    """The most doubtful image of every mix-up, then other mistakes in turn with right answers."""
    listed = listing(dataset, measured.images, run.info, list(measured.evaluation.by))
    is_right = np.array([each.verdict == "correct" for each in listed])
    mistakes = sorted(
        np.flatnonzero(~is_right).tolist(),
        key=lambda row: (listed[row].verdict != "suspect_label", -listed[row].probability),
    )
    first_of_kind: dict[object, int] = {}
    for row in mistakes:
        first_of_kind.setdefault((listed[row].labels, listed[row].answers), row)
    mistakes = list(dict.fromkeys([*first_of_kind.values(), *mistakes]))[:MOST_MISTAKES]
    right = np.flatnonzero(is_right)
    count = max(RIGHT_ANSWERS[0], RIGHT_ANSWERS[1] - len(mistakes))
    right_rows = right[balanced_rows(dataset.labels[right], count, 0)].tolist()
    # A page that has no room for them all drops the last ones.
    leading = len(first_of_kind)
    in_turn = chain.from_iterable(zip_longest(mistakes[leading:], right_rows))
    rows = [*mistakes[:leading], *(row for row in in_turn if row is not None)]
    some = dataset.take(rows)
    explanations = explain_checked(predictor, run.info, some.pictures)
    return tuple(
        Case(listed[row], why, None if some.attributes is None else some.attributes.values[place])
        for place, (row, why) in enumerate(zip(rows, explanations, strict=True))
    )


def assemble(run: Run, title: str, evaluation: Evaluation, cases: tuple[Case, ...]) -> Contents:
    info, settings, given = run.info, run.info.settings, run.info.blank_attributes()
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
    if info.relabelled:
        facts["Labels corrected in a review"] = f"{len(info.relabelled):,}"
    if (path := info.fast_path) is not None:
        verdict = "predicts in int8, and near ties exactly" if path.is_taken else "stays exact"
        facts["On a CPU without bf16"] = f"{verdict}; tried on {path.images} images"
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
        several_labels=run.net.task.several,
        ancestors=info.ancestors,
        answers_by_concepts=run.net.answers_by_concepts,
        can_teach=info.method.local_concepts,
        concepts_made=info.concepts_made,
        relabelled=info.relabelled,
        concept_groups=info.concept_groups,
        attribute_titles=tuple(map(given.title, range(len(given.ids)))) if given else (),
        continuous=tuple(info.ranges),
        annotated_shares=_annotated_shares(run.dataset),
    )


def _annotated_shares(dataset: Dataset) -> Floats | None:
    if dataset.attributes is None:
        return None
    train = balanced_sample(dataset.split("train"), SURVEYED_IMAGES)
    assert train.attributes is not None
    members, values = train.members.T.astype(np.float32), train.attributes.values
    known = members @ ~np.isnan(values)
    return np.where(known > 0, members @ np.nan_to_num(values) / known.clip(min=1), np.nan)


def _typical_weights(run: Run, cases: tuple[Case, ...]) -> Floats:
    if (shared := run.net.classifier.shared_weights()) is not None:
        return shared.detach().cpu().numpy()
    blank = np.zeros((len(run.info.classes), len(run.info.concepts)), np.float32)
    return sum((case.explanation.weights / len(cases) for case in cases), blank)
