"""What is measured on each image. `docs/metrics.md` defines the metrics that these add up to."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from antehoc.model.predictor import Outputs
from antehoc.system.arrays import Arrays, Floats
from antehoc.tasks import Task

DELETION_STEPS = 10
EVIDENCE_SHARE = 0.95
CALIBRATION_BINS = 15


def answers(task: Task, outputs: Outputs) -> Arrays:
    """What each head says of a batch, and how sure it is."""
    rows = np.arange(len(outputs.answers))
    return {
        "answer": outputs.answers,
        "concept_answer": outputs.concept_answers,
        "reference_answer": outputs.reference_answers,
        "probability": task.probabilities(outputs.logits)[rows, outputs.answers],
        "reference_probability": task.probabilities(outputs.reference_logits)[
            rows, outputs.reference_answers
        ],
        "familiarity": outputs.familiarity,
    }


def per_image(
    task: Task, outputs: Outputs, labels: NDArray[np.int64], keys: Sequence[str], given: int, omega: float
) -> Arrays:
    """The figures of a batch. Random controls are seeded by `keys`, so batching changes nothing."""
    activations, contributions = outputs.activations, outputs.contributions
    lots = np.stack([np.random.default_rng(int(key[:15], 16)).random(activations.shape[1]) for key in keys])
    evidence = np.sort(np.abs(contributions), 1)[:, ::-1].cumsum(1)
    above = activations > omega
    as_many = lots.argsort(1).argsort(1) < above.sum(1, keepdims=True)
    used = contributions != 0
    deleted = _after_deletions(outputs, np.where(used, contributions, -np.inf))
    randomly_deleted = _after_deletions(outputs, np.where(used, lots, -np.inf))
    return answers(task, outputs) | {
        "odds": task.log_odds(outputs.logits, task.normal or 0),
        "concepts_per_answer": (evidence < EVIDENCE_SHARE * evidence[:, -1:]).sum(1) + used.any(1),
        "given_evidence": np.abs(contributions[:, :given]).sum(1),
        "evidence": evidence[:, -1],
        "intervened": task.decide(_logits_with(outputs, activations * ~above)) == labels,
        "randomly_intervened": task.decide(_logits_with(outputs, activations * ~as_many)) == labels,
        "deleted": task.decide(deleted) == labels[:, None],
        "randomly_deleted": task.decide(randomly_deleted) == labels[:, None],
    }


def after_corrections(outputs: Outputs, attributes: Floats, concept_groups: Sequence[int]) -> Floats:
    """The concepts' logits after 0, 1, 2, ... attributes are set to the truth, the most uncertain first."""
    given = len(concept_groups)
    members = np.equal.outer(np.unique(concept_groups), concept_groups)  # (groups, given concepts)
    is_categorical = members.sum(1) @ members > 1
    found = outputs.activations[:, :given]
    sureness = np.where(is_categorical, found, np.maximum(found, 1 - found))
    order = (sureness[:, None] * members).max(2).argsort(1, kind="stable")
    errors = np.nan_to_num(attributes - found)
    shifts = (outputs.weights[:, :, :given] * errors[:, None]) @ members.T  # (images, classes, groups)
    steps = np.take_along_axis(shifts, order[:, None], 2).cumsum(2).swapaxes(1, 2)
    return outputs.concept_logits[:, None] + np.pad(steps, ((0, 0), (1, 0), (0, 0)))


def explanation_error(activations: Floats, attributes: Floats, *, matched: bool) -> float:
    """The mean L2 distance between an image's concepts and its known annotations.

    Unless they are `matched` already, each attribute gets the concept that suits it best, one to one; an
    attribute that is left without a concept counts as never found.
    """
    known, truth = ~np.isnan(attributes), np.nan_to_num(attributes)
    found = activations[:, : truth.shape[1]]
    if not matched:
        from scipy.optimize import linear_sum_assignment

        extra_error = known.T @ np.square(activations) - 2 * truth.T @ activations
        columns, concepts = linear_sum_assignment(extra_error)
        found = np.zeros_like(truth)
        found[:, columns] = activations[:, concepts]
    return float(np.linalg.norm((found - truth) * known, axis=1)[known.any(1)].mean())


def attribute_f1(activations: Floats, attributes: Floats, concept_groups: Sequence[int]) -> dict[int, float]:
    """By an attribute's first concept, the macro-F1 over its values. A continuous one has none."""
    scores = {}
    for group in np.unique(concept_groups):
        columns = np.flatnonzero(np.equal(concept_groups, group))
        known = ~np.isnan(attributes[:, columns]).any(1)
        truth, found = attributes[known][:, columns], activations[known][:, columns]
        if known.any() and np.isin(truth, (0, 1)).all():
            if len(columns) == 1:
                truth, found = (np.hstack([1 - each, each]) for each in (truth, found))
            said = np.eye(truth.shape[1])[found.argmax(1)]
            seen = said.sum(0) + truth.sum(0)
            scores[int(columns[0])] = float((2 * (said * truth).sum(0)[seen > 0] / seen[seen > 0]).mean())
    return scores


def calibration_error(probabilities: Floats, right: NDArray[np.bool_]) -> float:
    """The expected calibration error, over bins of equal width."""
    bins = np.minimum((probabilities * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, probabilities - right)).sum() / len(right))


def balanced_accuracy(answers: NDArray[np.int64], labels: NDArray[np.int64]) -> float:
    return float(np.mean([(answers[labels == label] == label).mean() for label in np.unique(labels)]))


def auc(scores: Floats, is_positive: NDArray[np.bool_]) -> float | None:
    """How often a positive image outscores a negative one, with ties as halves."""
    positives, negatives = scores[is_positive], np.sort(scores[~is_positive])
    if not len(positives) or not len(negatives):
        return None
    beaten = negatives.searchsorted(positives, "left") + negatives.searchsorted(positives, "right")
    return float(beaten.mean() / 2 / len(negatives))


def stability(first: Floats, second: Floats) -> float:
    """The mean correlation between two models' (images, concepts) activations, matched one to one."""
    from scipy.optimize import linear_sum_assignment

    one, other = ((each - each.mean(0)) / (each.std(0) + 1e-9) for each in (first, second))
    correlations = one.T @ other / len(one)
    return float(correlations[linear_sum_assignment(correlations, maximize=True)].mean())


def _logits_with(outputs: Outputs, activations: Floats) -> Floats:
    return (outputs.weights @ activations[:, :, None])[..., 0] + outputs.bias


def _after_deletions(outputs: Outputs, priority: Floats) -> Floats:
    """The concepts' logits after removing 0, 1, 2, ... concepts by falling priority; -inf stays."""
    order = np.argsort(-priority, 1, kind="stable")[:, :DELETION_STEPS]
    rows = np.arange(len(order))[:, None]
    removed = outputs.activations[rows, order] * np.isfinite(priority[rows, order])
    lost = (outputs.weights[rows, :, order] * removed[..., None]).cumsum(1)  # (images, steps, classes)
    return outputs.concept_logits[:, None] - np.pad(lost, ((0, 0), (1, 0), (0, 0)))
