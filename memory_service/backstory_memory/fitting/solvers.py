"""Two small convex fits, by Newton's method."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]
_STEPS, _CLOSE_ENOUGH = 16, 0.02


class Choice(NamedTuple):
    """One question's candidates."""

    # A line for each candidate, and a column for each signal.
    signals: Matrix
    # For each piece of evidence, which candidates belong to it.
    wanted: NDArray[np.bool_]
    weight: float


def fit_listwise(choices: Sequence[Choice], prior: Matrix, ridge: Matrix, least: Matrix) -> Matrix:
    """Minimises a softmax loss (Cao et al., 2007), in which evidence competes only with the rest.

    A message is found if any of its passages is, so their chances add up. The ridge draws each
    weight towards its `prior`, and none goes below its `least`.
    """
    weights = np.maximum(prior, least)
    for _ in range(_STEPS):
        slope, curve = ridge * (weights - prior), np.diag(ridge)
        for signals, wanted, weight in choices:
            sums = signals @ weights
            odds = np.exp(sums - sums.max()) + 1e-300
            target = _shares(odds * wanted).mean(axis=0)
            actual = _shares(odds * (wanted | ~wanted.any(axis=0))).mean(axis=0)
            slope += weight * (actual - target) @ signals
            centred = signals - actual @ signals
            curve += (centred.T * (weight * actual)) @ centred
        free, step = (weights > least) | (slope < 0), np.zeros(len(weights))
        step[free] = np.linalg.solve(curve[np.ix_(free, free)], slope[free])
        # A full step overshoots while the chances are still flat.
        step /= max(1, float(np.sqrt(step @ slope / sum(choice.weight for choice in choices))))
        before, weights = weights, np.maximum(weights - step, least)
        if np.abs(weights - before).max() < _CLOSE_ENOUGH:
            break
    return weights


def fit_logistic(inputs: Matrix, labels: NDArray[np.bool_]) -> Matrix:
    weights, penalty = np.zeros(inputs.shape[1]), 0.1 * np.eye(inputs.shape[1])
    for _ in range(_STEPS):
        chances = np.exp(-np.logaddexp(0, -inputs @ weights))
        curve = (inputs.T * (chances * (1 - chances))) @ inputs + penalty
        weights -= np.linalg.solve(curve, (chances - labels) @ inputs + penalty @ weights)
    return weights


def _shares(odds: Matrix) -> Matrix:
    shares: Matrix = odds / odds.sum(axis=1, keepdims=True)
    return shares
