"""Forecasts with conformal intervals, made from what was known at one origin."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from laborlens.forecast import conformal, windows
from laborlens.forecast.settings import ForecastSettings
from laborlens.runtime.schemas import SCORE_RANGE

COLUMNS = ["firm_id", "origin", "horizon", "model", "forecast", "low", "high", "current"]
_MIN_LABELS = {"train": 100, "validation": 20}


@dataclass
class Forecasts:
    table: pd.DataFrame
    # One for each horizon: how many labels each role had, and what stood in the way.
    horizons: list[dict[str, object]] = field(default_factory=list)


def origins(years: Sequence[int], horizons: int, backtests: int) -> list[int]:
    """The latest whole year, after the earlier ones whose every horizon can be checked."""
    checkable = [year for year in years[1:] if year + horizons <= years[-1]]
    return [*checkable[max(0, len(checkable) - backtests) :], years[-1]]


def forecast(panel: pd.DataFrame, origin: int, settings: ForecastSettings, seed: int) -> Forecasts:
    """`panel` is the index joined with the indicators. Every firm that is in it at the origin is forecast."""
    data = windows.build(panel, origin, settings.tft.history, settings.horizons, seed)
    horizons = [_support(data, origin, horizon) for horizon in range(1, settings.horizons + 1)]
    supported = np.array([not horizon["refused"] for horizon in horizons])
    if not supported.any():
        return Forecasts(pd.DataFrame(columns=COLUMNS), horizons)
    from laborlens.forecast.tft import fit_and_predict

    data = replace(data, changes=np.where(supported, data.changes, np.nan))
    tail = (1 - settings.level) / 2
    changes = fit_and_predict(data, (tail, 0.5, 1 - tail), settings.tft, seed)
    now = (data.rows.year == origin).to_numpy()
    current = data.rows.aife.to_numpy()[now]
    tables = []
    for step in np.flatnonzero(supported).tolist():
        margin = _margin(data, changes[:, step], step, origin, settings)
        horizons[step]["unbounded"] = bool(np.isinf(margin))
        low, middle, high = changes[now, step].T + current
        # A negative margin narrows the interval, but never past the forecast.
        ends = {"forecast": middle, "low": np.minimum(low - margin, middle), "high": np.maximum(high + margin, middle)}
        keys = {"firm_id": data.rows.firm_id.to_numpy()[now], "origin": origin, "horizon": step + 1, "model": "tft"}
        tables.append(
            pd.DataFrame(keys | {name: end.clip(*SCORE_RANGE) for name, end in ends.items()} | {"current": current})
        )
    return Forecasts(pd.concat(tables, ignore_index=True), horizons)


def with_actuals(forecasts: pd.DataFrame, panel: pd.DataFrame) -> pd.DataFrame:
    scores = panel.set_index(["firm_id", "year"]).aife
    targets = pd.MultiIndex.from_arrays([forecasts.firm_id, forecasts.origin + forecasts.horizon])
    return forecasts.assign(actual=scores.reindex(targets).to_numpy())


def scorecard(forecasts: pd.DataFrame) -> pd.DataFrame:
    """How forecasts from earlier origins fared, among firms that were still posting."""
    checked = forecasts.dropna(subset="actual")
    figures = checked[["origin", "horizon"]].assign(
        mae=(checked.actual - checked.forecast).abs(),
        mae_no_change=(checked.actual - checked.current).abs(),
        coverage=checked.actual.between(checked.low, checked.high),
        width=checked.high - checked.low,
    )
    cells = figures.groupby(["origin", "horizon"])
    return cells.mean().assign(firms=cells.size()).reset_index()


def _support(data: windows.Windows, origin: int, horizon: int) -> dict[str, object]:
    known = data.rows[~np.isnan(data.changes[:, horizon - 1])]
    labels = {role: int((known.role == role).sum()) for role in ("train", "validation", "calibration")}
    short = [
        f"{labels[role]} for {role} ({least} needed)" for role, least in _MIN_LABELS.items() if labels[role] < least
    ]
    refused = f"too few pairs of a firm's years {horizon} apart by {origin}: {', '.join(short)}" if short else None
    return {"origin": origin, "horizon": horizon, **labels, "refused": refused, "unbounded": False}


def _margin(data: windows.Windows, predicted: np.ndarray, step: int, origin: int, settings: ForecastSettings) -> float:
    """How far the network's own interval must widen, going by firms that it never trained or stopped on."""
    actual = data.changes[:, step]
    rows = (data.rows.role == "calibration").to_numpy() & ~np.isnan(actual)
    misses = np.maximum(predicted[rows, 0] - actual[rows], actual[rows] - predicted[rows, -1])
    ages = origin - (data.rows.year.to_numpy()[rows] + step + 1)
    return conformal.quantile(misses, conformal.decay(ages, settings.half_life), settings.level)
