"""What is measured on each image. `docs/metrics.md` defines the metrics that these add up to."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from antehoc.data.dataset import Dataset
from antehoc.model.predictor import Outputs
from antehoc.system.arrays import Arrays, Floats
from antehoc.tasks import Task

DELETION_STEPS = 10
EVIDENCE_SHARE = 0.95
CALIBRATION_BINS = 15


def answers(task: Task, outputs: Outputs) -> Arrays:
    """What each head says of a batch, and how sure it is."""
    rows = np.arange(len(outputs.answers))
    chances, reference_chances = (
        task.probabilities(each) for each in (outputs.logits, outputs.reference_logits)
    )
    sureness = [
        np.maximum(each, 1 - each).min(1) if task.several else each.max(1)
        for each in (chances, reference_chances)
    ]
    return {
        "answer": outputs.answers,
        "top_probability": chances[rows, outputs.answers],
        "found": outputs.found,
        "concepts_found": found(task, outputs.concept_logits),
        "reference_found": found(task, outputs.reference_logits),
        "probability": sureness[0],  # with several labels, that of the least sure yes or no
        "reference_probability": sureness[1],
        "familiarity": outputs.familiarity,
    }


def found(task: Task, logits: Floats) -> NDArray[np.bool_]:
    return task.found(torch.tensor(logits)).numpy()


def is_right(found: NDArray[np.bool_], members: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Whether an answer has all of an image's labels, and no other."""
    return np.asarray((found == members).all(-1))


def per_image(
    task: Task, outputs: Outputs, members: NDArray[np.bool_], keys: Sequence[str], given: int, omega: float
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
        "concepts_per_answer": (evidence < EVIDENCE_SHARE * evidence[:, -1:]).sum(1) + used.any(1),
        "given_evidence": np.abs(contributions[:, :given]).sum(1),
        "evidence": evidence[:, -1],
        "intervened": is_right(found(task, _logits_with(outputs, activations * ~above)), members),
        "randomly_intervened": is_right(found(task, _logits_with(outputs, activations * ~as_many)), members),
        "deleted": is_right(found(task, deleted), members[:, None]),
        "randomly_deleted": is_right(found(task, randomly_deleted), members[:, None]),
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


def balanced_accuracy(found: NDArray[np.bool_], dataset: Dataset) -> float:
    """The classes' mean recall; with several labels, the mean of that and of their specificity."""
    members = dataset.members
    sides = [(found, members), (~found, ~members)] if dataset.tags is not None else [(found, members)]
    return float(
        np.mean(
            [np.mean((said & true).sum(0)[true.any(0)] / true.sum(0)[true.any(0)]) for said, true in sides]
        )
    )


def recalls(found: NDArray[np.bool_], dataset: Dataset) -> dict[str, float]:
    """Of the classes that have images."""
    sizes, hits = dataset.class_sizes, (found & dataset.members).sum(0)
    return {dataset.classes[label]: float(hits[label] / sizes[label]) for label in np.flatnonzero(sizes)}


def placements(scores: Floats, is_positive: NDArray[np.bool_]) -> Floats:
    """For each image, the share of the other side that it is in the right order with; ties are halves."""
    shares = np.empty(len(scores))
    for side, sign in ((is_positive, 1), (~is_positive, -1)):
        ours, theirs = sign * scores[side], np.sort(sign * scores[~side])
        shares[side] = (
            (theirs.searchsorted(ours, "left") + theirs.searchsorted(ours, "right")) / 2 / len(theirs)
        )
    return shares


def auc(scores: Floats, is_positive: NDArray[np.bool_]) -> float | None:
    """How often a positive image outscores a negative one."""
    if is_positive.all() or not is_positive.any():
        return None
    return float(placements(scores, is_positive)[is_positive].mean())


def average_precisions(scores: Floats, members: NDArray[np.bool_]) -> Callable[[Floats], Floats]:
    """A function from the images' weights to each label's average precision, or NaN if it has no image."""
    order = np.argsort(-scores, 0, kind="stable")
    hits, ranked = np.take_along_axis(members, order, 0), np.take_along_axis(scores, order, 0)
    last_of_tie = np.stack([np.searchsorted(-column, -column, "right") - 1 for column in ranked.T], 1)

    def of_weights(weights: Floats) -> Floats:
        gains = weights[order] * hits
        precisions = np.take_along_axis(
            gains.cumsum(0) / weights[order].cumsum(0).clip(min=1e-9), last_of_tie, 0
        )
        return (gains * precisions).sum(0) / np.where(gains.any(0), gains.sum(0), np.nan)

    return of_weights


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
