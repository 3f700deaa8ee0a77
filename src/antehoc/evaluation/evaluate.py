"""Running a model over labelled images and adding up the metrics."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from antehoc.concepts.bank import Concepts
from antehoc.data.dataset import Dataset
from antehoc.data.metadata import usual_columns
from antehoc.evaluation import metrics
from antehoc.evaluation.figures import Evaluation
from antehoc.evaluation.groups import column_figures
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

    def measure(outputs: Outputs, rows: slice) -> Arrays:
        labels, keys = dataset.labels[rows], [picture.key for picture in dataset.pictures[rows]]
        found = metrics.per_image(task, outputs, labels, keys, len(info.concept_groups), omega)
        if attributes is not None or titles:
            found["activations"] = outputs.activations
        if attributes is not None and info.concept_groups:
            logits = metrics.after_corrections(outputs, attributes.values[rows], info.concept_groups)
            found["corrected"] = task.decide(logits) == labels[:, None]
        return found

    images = predictor.gather(dataset.pictures, measure)
    right, ids = images["answer"] == dataset.labels, Concepts(info.concepts).ids
    columns = {title: column_figures(dataset, title, right, images["activations"], ids) for title in titles}
    return Measurements(replace(_summarise(images, task, info, dataset, omega), by=columns), images)


def _summarise(images: Arrays, task: Task, info: RunInfo, dataset: Dataset, omega: float) -> Evaluation:
    labels, classes, right = dataset.labels, dataset.classes, images["answer"] == dataset.labels
    counts, hits = np.bincount(labels), np.bincount(labels, right)
    class_accuracy = {classes[label]: float(hits[label] / counts[label]) for label in np.flatnonzero(counts)}
    confusion = sorted(Counter(zip(labels.tolist(), images["answer"].tolist(), strict=True)).items())
    given_share = round(float(images["given_evidence"].sum() / (images["evidence"].sum() + 1e-12)), 5)
    error, f1 = None, {}
    if dataset.attributes is not None and not np.isnan(dataset.attributes.values).all():
        truth = dataset.attributes.values
        error = metrics.explanation_error(images["activations"], truth, matched=bool(info.concept_groups))
        scores = metrics.attribute_f1(images["activations"], truth, info.concept_groups)
        f1 = {dataset.attributes.title(column): score for column, score in scores.items()}
    taught = len(Concepts(info.concepts).of_kind("taught"))
    steps = 1 + taught + (info.method.most_terms(info.settings) or metrics.DELETION_STEPS)
    is_yes_or_no = len(classes) == 2 or task.normal is not None
    return Evaluation(
        images=len(dataset),
        accuracy=float(right.mean()),
        balanced_accuracy=metrics.balanced_accuracy(images["answer"], labels),
        reference_accuracy=float((images["reference_answer"] == labels).mean()),
        faithfulness=float((images["concept_answer"] == labels).mean()),
        fidelity=float((images["concept_answer"] == images["reference_answer"]).mean()),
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
        calibration_error=metrics.calibration_error(images["probability"], right),
        unfamiliar_share=float((images["familiarity"] < info.familiar_from).mean()),
        deletion_curve=images["deleted"].mean(0)[:steps].tolist(),
        random_deletion_curve=images["randomly_deleted"].mean(0)[:steps].tolist(),
        correction_curve=images["corrected"].mean(0).tolist() if "corrected" in images else None,
        class_accuracy=class_accuracy,
        confusion=[(classes[truth], classes[answer], count) for (truth, answer), count in confusion],
        findings=list(info.findings),
        notes=list(dataset.notes),
        reference_balanced_accuracy=metrics.balanced_accuracy(images["reference_answer"], labels),
        auc=metrics.auc(images["odds"], labels == (task.normal or 0)) if is_yes_or_no else None,
        uneven=is_uneven(counts.tolist()) or is_uneven(info.class_sizes),
    )
