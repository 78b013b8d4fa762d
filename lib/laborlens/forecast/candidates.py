"""Fits every model on the training firms, and lets the validation firms choose among them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import stats

from laborlens.forecast import linear, paired
from laborlens.forecast.settings import WindowSettings
from laborlens.forecast.windows import Model, Windows

if TYPE_CHECKING:
    from laborlens.forecast.tft import Network

NO_CHANGE, NO_PENALTY = "no_change", "tft_no_penalty"


@dataclass
class Candidates:
    models: dict[str, Model] = field(default_factory=dict)
    network: "Network | None" = None


def fit(data: Windows, effect: Mapping[str, float] | None, settings: WindowSettings, seed: int) -> Candidates:
    tail = (1 - settings.level) / 2
    quantiles = (tail, 0.5, 1 - tail)

    def simple(rule: Callable[..., linear.Rule], train: Windows, validation: Windows, step: int) -> Model:
        return linear.with_quantiles(rule(train, validation, step), train, step, quantiles)

    found = Candidates(
        {rule.__name__: _by_horizon(partial(simple, rule), data) for rule in (linear.no_change, linear.ar2)}
    )
    fitters: dict[str, Callable[..., Model]] = {}
    if "shrinkage" in settings.models:
        fitters["shrinkage"] = partial(simple, linear.shrinkage)
    if "xgboost" in settings.models:
        from laborlens.forecast import boosted

        fitters["xgboost"] = partial(boosted.fit, quantiles=quantiles, seed=seed)
    for name, fitter in fitters.items():
        found.models[name] = _by_horizon(fitter, data)
        if data.of_kind("indicator"):
            found.models[f"{name}_no_indicators"] = _blind(_by_horizon(fitter, data.without_indicators()))
    if "tft" in settings.models:
        from laborlens.forecast import tft

        held_out = data.labelled("validation")
        plain, found.network = tft.fit(data.labelled("train"), held_out, quantiles, effect, settings.tft, seed)
        found.models |= {"tft": found.network.predict} | ({NO_PENALTY: plain.predict} if effect else {})
    return found


def choose(medians: Mapping[str, np.ndarray], actual: np.ndarray, rows: pd.DataFrame) -> list[str]:
    """Of the models and the even blends of the best few: the one that errs least, among those that beat no change."""

    def errors(names: Sequence[str]) -> np.ndarray:
        return np.abs(np.mean([medians[name] for name in names], axis=0) - actual)

    def beats_no_change(names: Sequence[str]) -> bool:
        """By year too, or fitting the few shocks that all firms shared would count as thousands of successes."""
        tests = (paired.mean(errors([NO_CHANGE]) - errors(names), rows[groups]) for groups in ("firm_id", "year"))
        return all(gain > (stats.t.ppf(0.95, count - 1) * se if count > 1 else 0) for gain, se, count in tests)

    ranked = sorted((name for name in medians if name != NO_PENALTY), key=lambda name: errors([name]).mean())
    options = [[name] for name in ranked] + [ranked[:count] for count in range(2, len(ranked) + 1)]
    return next(filter(beats_no_change, sorted(options, key=lambda names: errors(names).mean())), [NO_CHANGE])


def blend(predicted: Mapping[str, np.ndarray], chosen: Mapping[int, Sequence[str]]) -> np.ndarray:
    """Each horizon's chosen models, averaged quantile by quantile."""
    blended = np.full_like(next(iter(predicted.values())), np.nan)
    for step, names in chosen.items():
        blended[:, step] = np.mean([predicted[name][:, step] for name in names], axis=0)
    return blended


def _by_horizon(fitter: Callable[..., Model], data: Windows) -> Model:
    fitted = {}
    for step in np.flatnonzero(np.isfinite(data.changes).any(axis=0)).tolist():
        known = data.take(np.isfinite(data.changes[:, step]))
        fitted[step] = fitter(known.labelled("train"), known.labelled("validation"), step)

    def predict(windows: Windows) -> np.ndarray:
        predicted = np.full((*windows.changes.shape, 3), np.nan)
        for step, model in fitted.items():
            predicted[:, step] = model(windows)
        return predicted

    return predict


def _blind(model: Model) -> Model:
    return lambda windows: model(windows.without_indicators())
