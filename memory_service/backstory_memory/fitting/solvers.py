"""Two small convex fits, by Newton's method."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]
_STEPS = 16


class Choice(NamedTuple):
    """One question's candidates."""

    # A line for each candidate, and a column for each signal.
    signals: Matrix
    # For each piece of evidence, which candidates belong to it.
    wanted: NDArray[np.bool_]
    weight: float


def fit_listwise(choices: Sequence[Choice], prior: Matrix, ridge: float) -> Matrix:
    """Minimises a softmax loss (Cao et al., 2007), in which evidence competes only with the rest.

    A message is found if any of its passages is, so their chances add up. The ridge draws the
    weights towards `prior`.
    """
    spread = np.vstack([choice.signals - choice.signals.mean(axis=0) for choice in choices]).std(0)
    penalty = np.diag(ridge * sum(choice.weight for choice in choices) * (spread**2 + 1e-3))
    weights = prior.copy()
    for _ in range(_STEPS):
        slope, curve = penalty @ (weights - prior), penalty.copy()
        for signals, wanted, weight in choices:
            sums = signals @ weights
            odds = np.exp(sums - sums.max()) + 1e-300
            target = _shares(odds * wanted)
            actual = _shares(odds * (wanted | ~wanted.any(axis=0)))
            slope += weight * (actual - target).mean(axis=0) @ signals
            means = actual @ signals
            second = (signals.T * actual.mean(axis=0)) @ signals
            curve += weight * (second - means.T @ means / len(means))
        step = np.linalg.solve(curve, slope)
        # A full step overshoots while the chances are still flat.
        weights -= step / max(1, float(np.abs(step * spread).sum()))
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
