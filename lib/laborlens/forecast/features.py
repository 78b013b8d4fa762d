"""A window as one row of numbers, for the models that read no sequence."""

import numpy as np

from laborlens.forecast.windows import Windows


def own_mean(windows: Windows) -> np.ndarray:
    """The window's mean less its last value. Years count by their postings."""
    weights = np.nan_to_num(windows.inputs["noise"] ** -2) * np.isfinite(windows.inputs["own:path"])
    return (np.nan_to_num(windows.inputs["own:path"]) * weights).sum(axis=1) / weights.sum(axis=1)


def volatility(windows: Windows) -> np.ndarray:
    """The mean size of the window's yearly changes."""
    return _known_mean(np.abs(np.diff(windows.inputs["own:path"], axis=1)))


def others(windows: Windows, step: int) -> list[np.ndarray]:
    """The indicators, the numeric covariates, and what is known of the target year."""
    indicators = windows.of_kind("indicator").values()
    summaries = [part for past in indicators for part in (past[:, -1], past[:, -2], _known_mean(past))]
    ahead = [part for known in windows.of_kind("known").values() for part in known[:, : step + 1].T]
    return [*summaries, *windows.of_kind("covariate").values(), *ahead]


def _known_mean(values: np.ndarray) -> np.ndarray:
    count = np.isfinite(values).sum(axis=1)
    return np.nansum(values, axis=1) / np.where(count, count, np.nan)
