"""Running a model over labelled images and adding up the metrics."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch

from antehoc.concepts.bank import Concepts
from antehoc.data.dataset import Dataset
from antehoc.data.metadata import column_groups, usual_columns
from antehoc.evaluation import metrics
from antehoc.evaluation.by_class import class_figures
from antehoc.evaluation.figures import Evaluation
from antehoc.evaluation.groups import column_figures
from antehoc.evaluation.intervals import Lead, auc_interval, bootstrapped, lead, share_interval
from antehoc.model.predictor import Outputs, Predictor
from antehoc.storage.run_info import RunInfo
from antehoc.system.arrays import Arrays
from antehoc.tasks import Task, is_uneven

OMEGA = 0.5


class Measurements(NamedTuple):
    evaluation: Evaluation
    images: Arrays  # see `metrics.per_image`


def measure_images(
    predictor: Predictor, info: RunInfo, dataset: Dataset, omega: float = OMEGA, by: Sequence[str] = ()
) -> Measurements:
    """`dataset` has the run's classes and, if the run has attributes, those or none.

    Figures are broken down by the columns `by`, or else by those that have few values.
    """
    titles = by or usual_columns(dataset)
    task, attributes = predictor.net.task, dataset.attributes
    if attributes is not None and np.isnan(attributes.values).all():
        attributes = None

    curved = _curved_classes(task, info)
    members = dataset.members

    def measure(outputs: Outputs, rows: slice) -> Arrays:
        keys = [picture.key for picture in dataset.pictures[rows]]
        found = metrics.per_image(task, outputs, members[rows], keys, len(info.concept_groups), omega)
        found["odds"] = task.log_odds(outputs.logits, task.normal or 0)
        if curved:
            found["margins"] = np.stack(
                [task.margins(torch.tensor(outputs.logits), each) for each in curved], 1
            )
        if task.several:
            found["reference_logits"] = outputs.reference_logits
        if attributes is not None or titles:
            found["activations"] = outputs.activations
        if attributes is not None and info.concept_groups:
            logits = metrics.after_corrections(outputs, attributes.values[rows], info.concept_groups)
            found["corrected"] = metrics.is_right(metrics.found(task, logits), members[rows, None])
        return found

    images = predictor.gather(dataset.pictures, measure)
    ids = Concepts(info.concepts).ids
    columns = {
        title: column_figures(dataset, title, images["found"], images["activations"], ids) for title in titles
    }
    evaluation = _with_uncertainty(
        _summarise(images, task, info, dataset, omega), images, task, info, dataset
    )
    return Measurements(replace(evaluation, by=columns), images)


def _curved_classes(task: Task, info: RunInfo) -> list[int]:
    """Those whose threshold someone may want to move."""
    labels = range(len(info.classes))
    if task.several:
        return list(labels)
    chosen = [label for label in labels if info.classes[label] in info.recall]
    return chosen or ([label for label in labels if label != (task.normal or 0)] if len(labels) == 2 else [])


def _summarise(images: Arrays, task: Task, info: RunInfo, dataset: Dataset, omega: float) -> Evaluation:
    members, classes, found = dataset.members, dataset.classes, images["found"]
    pairs = () if task.several else zip(dataset.labels.tolist(), images["answer"].tolist(), strict=True)
    given_share = round(float(images["given_evidence"].sum() / (images["evidence"].sum() + 1e-12)), 5)
    error, f1 = None, {}
    if dataset.attributes is not None and not np.isnan(dataset.attributes.values).all():
        truth = dataset.attributes.values
        error = metrics.explanation_error(images["activations"], truth, matched=bool(info.concept_groups))
        scores = metrics.attribute_f1(images["activations"], truth, info.concept_groups)
        f1 = {dataset.attributes.title(column): score for column, score in scores.items()}
    taught = len(Concepts(info.concepts).of_kind("taught"))
    steps = 1 + taught + (info.method.most_terms(info.settings) or metrics.DELETION_STEPS)
    is_yes_or_no = not task.several and (len(classes) == 2 or task.normal is not None)
    top_is_right = members[np.arange(len(dataset)), images["answer"]]
    return Evaluation(
        images=len(dataset),
        accuracy=float(metrics.is_right(found, members).mean()),
        balanced_accuracy=metrics.balanced_accuracy(found, dataset),
        reference_accuracy=float(metrics.is_right(images["reference_found"], members).mean()),
        faithfulness=float(metrics.is_right(images["concepts_found"], members).mean()),
        fidelity=float(metrics.is_right(images["concepts_found"], images["reference_found"]).mean()),
        intervention_accuracy=float(images["intervened"].mean()),
        random_intervention_accuracy=float(images["randomly_intervened"].mean()),
        omega=omega,
        explanation_error=error,
        attribute_f1=float(np.mean([*f1.values()])) if f1 else None,
        f1_by_attribute=f1,
        given_evidence_share=given_share if info.concept_groups else None,
        discovered_evidence_share=1 - given_share if info.concept_groups else None,
        concepts=len(info.concepts),
        concepts_per_answer=float(images["concepts_per_answer"].mean()),
        calibration_error=metrics.calibration_error(images["top_probability"], top_is_right),
        unfamiliar_share=float((images["familiarity"] < info.familiar_from).mean()),
        deletion_curve=images["deleted"].mean(0)[:steps].tolist(),
        random_deletion_curve=images["randomly_deleted"].mean(0)[:steps].tolist(),
        correction_curve=images["corrected"].mean(0).tolist() if "corrected" in images else None,
        class_accuracy=metrics.recalls(found, dataset),
        confusion=[
            (classes[truth], classes[answer], count)
            for (truth, answer), count in sorted(Counter(pairs).items())
        ],
        findings=list(info.findings),
        notes=list(dataset.notes),
        reference_balanced_accuracy=metrics.balanced_accuracy(images["reference_found"], dataset),
        auc=metrics.auc(images["odds"], members[:, task.normal or 0]) if is_yes_or_no else None,
        uneven=is_uneven(dataset.class_sizes.tolist()) or is_uneven(info.class_sizes),
        operating_points=list(info.operating_points),
    )


def _with_uncertainty(
    evaluation: Evaluation, images: Arrays, task: Task, info: RunInfo, dataset: Dataset
) -> Evaluation:
    """With the intervals, the figures by class and, for several labels, the mean average precision."""
    members, groups = dataset.members, column_groups(dataset)
    heads = {"": images["found"], "reference_": images["reference_found"]}
    rights = [metrics.is_right(found, members) for found in heads.values()]
    intervals = {
        f"{head}accuracy": share_interval(right, groups) for head, right in zip(heads, rights, strict=True)
    }
    leads, precisions = {"accuracy": lead(rights[0], rights[1], groups)}, None
    if task.several:
        ours, theirs = (
            metrics.average_precisions(images[name], members) for name in ("margins", "reference_logits")
        )
        precisions = ours(np.ones(len(dataset)))
        figures = {
            "mean_average_precision": lambda weights: float(np.nanmean(ours(weights))),
            "reference_mean_average_precision": lambda weights: float(np.nanmean(theirs(weights))),
        }
        if members.any():
            means: dict[str, Any] = {name: figure(np.ones(len(dataset))) for name, figure in figures.items()}
            evaluation = replace(evaluation, **means)
            intervals |= {name: bootstrapped(figure, groups) for name, figure in figures.items()}
            gap = bootstrapped(lambda weights: float(np.nanmean(ours(weights) - theirs(weights))), groups)
            leads["mean_average_precision"] = Lead(float(np.subtract(*means.values())), gap)
    else:
        for head, right in zip(heads, rights, strict=True):
            intervals[f"{head}balanced_accuracy"] = share_interval(right, groups, dataset.labels)
        leads["balanced_accuracy"] = lead(rights[0], rights[1], groups, dataset.labels)
    if evaluation.auc is not None:
        intervals["auc"] = auc_interval(images["odds"], members[:, task.normal or 0], groups)
    margins = {label: images["margins"][:, place] for place, label in enumerate(_curved_classes(task, info))}
    by_class = class_figures(dataset, images["found"], groups, margins, precisions)
    return replace(evaluation, intervals=intervals, leads=leads, by_class=by_class)
