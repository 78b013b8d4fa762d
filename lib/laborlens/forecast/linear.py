"""The simple rules: no change, AR(2), and a pooled autoregression that shrinks a noisy value towards two means."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import nnls

from laborlens.forecast import features
from laborlens.forecast.windows import Model, Windows

Rule = Callable[[Windows], np.ndarray]
_RIDGES = (0.001, 0.01, 0.1, 1.0)


def no_change(train: Windows, validation: Windows, step: int) -> Rule:
    return lambda windows: np.zeros(len(windows))


def ar2(train: Windows, validation: Windows, step: int) -> Rule:
    """Least squares over all firms, straight to the horizon. Without the year before it is AR(1)."""

    def design(windows: Windows) -> np.ndarray:
        return np.column_stack(
            [np.ones(len(windows)), windows.inputs["own:current"], windows.inputs["own:path"][:, -2]]
        )

    x, y = design(train), train.changes[:, step]
    has_two = np.isfinite(x[:, 2])
    first_order = np.append(np.linalg.lstsq(x[:, :2], y)[0], 0)
    second_order = np.linalg.lstsq(x[has_two], y[has_two])[0] if has_two.sum() >= 30 else first_order

    def predict(windows: Windows) -> np.ndarray:
        rows = design(windows)
        return np.where(np.isfinite(rows[:, 2]), rows @ second_order, np.nan_to_num(rows) @ first_order)

    return predict


def shrinkage(train: Windows, validation: Windows, step: int) -> Rule:
    """Towards the firm's own mean and that of all firms, and the more so the fewer its postings."""

    def unscaled(windows: Windows) -> np.ndarray:
        path, level, noise = windows.inputs["own:path"], windows.inputs["own:level"], windows.inputs["noise"][:, -1]
        pulls = [features.own_mean(windows), level]
        strengths = [1, noise, np.isfinite(path).mean(axis=1)]
        columns = [pull * strength for pull in pulls for strength in strengths]
        return np.nan_to_num(np.column_stack([*columns, *path[:, :-1].T, *features.others(windows, step)]))

    centre, spread = unscaled(train).mean(axis=0), unscaled(train).std(axis=0)

    def design(windows: Windows) -> np.ndarray:
        scaled = (unscaled(windows) - centre) / np.where(spread > 1e-9, spread, np.inf)
        return np.column_stack([np.ones(len(windows)), scaled])

    x, held_out = design(train), design(validation)
    fits = [_median_regression(x, train.changes[:, step], ridge) for ridge in _RIDGES]
    best = min(fits, key=lambda fit: np.abs(held_out @ fit - validation.changes[:, step]).mean())
    return lambda windows: design(windows) @ best


def with_quantiles(rule: Rule, train: Windows, step: int, quantiles: Sequence[float]) -> Model:
    """From the training errors, scaled to each firm's postings and past swings. It forecasts this one horizon."""

    def causes(windows: Windows) -> np.ndarray:
        swings = features.volatility(windows)
        columns = [np.ones(len(windows)), windows.inputs["noise"][:, -1], np.nan_to_num(swings), np.isnan(swings)]
        return np.column_stack(columns)

    errors = train.changes[:, step] - rule(train)
    weights = nnls(causes(train), np.abs(errors))[0]

    def size(windows: Windows) -> np.ndarray:
        return causes(windows) @ weights + 0.01

    low, high = np.quantile(errors / size(train), [quantiles[0], quantiles[-1]])
    return lambda windows: rule(windows)[:, None] + np.outer(size(windows), [min(low, 0), 0, max(high, 0)])


def _median_regression(x: np.ndarray, y: np.ndarray, ridge: float) -> np.ndarray:
    """Reweighted least squares on Huber's loss, so close to the absolute error by which forecasts are judged."""
    penalty = np.diag([0, *[ridge * len(x)] * (x.shape[1] - 1)])
    weights = np.ones(len(x))
    for _ in range(15):
        fit = np.linalg.solve((x.T * weights) @ x + penalty, (x.T * weights) @ y)
        weights = 1 / np.maximum(np.abs(y - x @ fit), 0.3)
    return fit
