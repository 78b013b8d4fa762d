"""Weighted split-conformal quantiles (Barber, Candès, Ramdas and Tibshirani 2023)."""

import math

import numpy as np


def decay(ages: np.ndarray, half_life: float) -> np.ndarray:
    """Weights of errors that are so many years older than the origin."""
    return 2.0 ** (-ages / half_life)


def quantile(scores: np.ndarray, weights: np.ndarray, level: float) -> float:
    """The least score with `level` of the weight at or below it, counting the new point's 1 at infinity.

    Infinite when the weights are too few to promise that level. They must not be rescaled to sum to one.
    """
    order = np.argsort(scores)
    # 0.9 * 10 must not miss 9 by a rounding error.
    needed = level * (weights.sum() + 1) * (1 - 1e-12)
    rank = np.searchsorted(np.cumsum(weights[order]), needed)
    return float(scores[order[rank]]) if rank < len(scores) else math.inf


def margin(predicted: np.ndarray, actual: np.ndarray, ages: np.ndarray, half_life: float, level: float) -> float:
    """How far a model's own interval must widen, going by firms that it was never fitted, stopped or chosen on."""
    known = np.isfinite(actual)
    misses = np.maximum(predicted[:, 0] - actual, actual - predicted[:, -1])
    return quantile(misses[known], decay(ages[known], half_life), level)
