"""Refitting one class's sum while all the others stay as they are."""

from typing import NamedTuple

import numpy as np
import scipy  # which imports its parts when they are first used
from numpy.typing import NDArray

from antehoc.methods.parts.recipe import RECIPE
from antehoc.system.arrays import Floats

LEAST_WEIGHT = 0.01  # a concept that stays in a class keeps a weight
LEAST_VARIANCE = 1e-3  # of a candidate, beyond what the class's concepts tell already


class Sum(NamedTuple):
    """A class's weights, of which most are 0, and its bias."""

    weights: Floats
    bias: float


class OneClass:
    """A class against the rest. Its weights aim at its old probabilities, which keeps its calibration."""

    def __init__(
        self,
        activations: Floats,
        is_member: NDArray[np.bool_],
        old: Floats,
        to_beat: Floats,
        importance: Floats,
    ) -> None:
        """`activations` is (images, concepts) as they are now, and `old` the class's logits as they were."""
        self.activations, self.is_member, self.to_beat = activations, is_member, to_beat
        self.importance = importance / importance[is_member].sum()
        self.targets = self._probabilities(old)

    def refitted(self, start: Sum, floors: Floats | None = None) -> Sum:
        """With the best weights for the concepts that it has, and none below its floor."""
        used = np.flatnonzero(start.weights)
        inputs = self._inputs(used)
        least = np.maximum(LEAST_WEIGHT, np.zeros(len(used)) if floors is None else floors[used])

        def loss(values: Floats) -> tuple[float, Floats]:
            odds = (inputs @ values - self.to_beat) / RECIPE.refit_temperature
            errors = self.importance * (scipy.special.expit(odds) - self.targets)
            total = self.importance @ (np.logaddexp(0, odds) - self.targets * odds)
            return float(total), errors @ inputs / RECIPE.refit_temperature

        bounds = [*((low, None) for low in least), (None, None)]
        first = np.append(np.maximum(start.weights[used], least), start.bias)
        *values, bias = scipy.optimize.minimize(
            loss, first, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-7}
        ).x
        weights = np.zeros_like(start.weights)
        weights[used] = values
        return Sum(weights, float(bias))

    def extended(self, current: Sum, merits: Floats, *, must: bool = False) -> Sum:
        """With the concept that would tell the class best beside its own, by Rao's score times its merit.

        If none would help, it stays as it is, unless it `must` take one.
        """
        used, offered = np.flatnonzero(current.weights), np.flatnonzero(merits * (current.weights == 0))
        probabilities = self._probabilities(self.activations[:, used] @ current.weights[used] + current.bias)
        curvature = self.importance * probabilities * (1 - probabilities)
        inputs, candidates = self._inputs(used), self.activations[:, offered]
        weighted = inputs.T * curvature
        news = candidates - inputs @ np.linalg.lstsq(weighted @ inputs, weighted @ candidates, rcond=None)[0]
        slopes = (self.importance * (self.is_member - probabilities)) @ news
        variances = curvature @ news**2 + LEAST_VARIANCE * curvature.sum() + 1e-12
        gains = merits[offered] * slopes.clip(min=0) ** 2 / variances
        if not len(offered) or not (gains.any() or must):
            return current
        weights = current.weights.copy()
        weights[offered[gains.argmax()]] = LEAST_WEIGHT
        return self.refitted(Sum(weights, current.bias))

    def _inputs(self, used: NDArray[np.intp]) -> Floats:
        return np.column_stack([self.activations[:, used], np.ones(len(self.activations))])

    def _probabilities(self, logits: Floats) -> Floats:
        return scipy.special.expit((logits - self.to_beat) / RECIPE.refit_temperature)
