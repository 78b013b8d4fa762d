"""XGBoost's quantile regression, with trees for each horizon."""

from collections.abc import Sequence

import numpy as np
import xgboost

from laborlens.forecast import features
from laborlens.forecast.windows import Model, Windows

_OPTIONS = {"objective": "reg:quantileerror", "max_depth": 4, "eta": 0.1, "min_child_weight": 30, "subsample": 0.7}
_ROUNDS, _PATIENCE = 300, 15


def fit(train: Windows, validation: Windows, step: int, quantiles: Sequence[float], seed: int) -> Model:
    """It forecasts this one horizon."""
    booster = xgboost.train(
        _OPTIONS | {"quantile_alpha": list(quantiles), "seed": seed},
        _matrix(train, step, train.changes[:, step]),
        _ROUNDS,
        evals=[(_matrix(validation, step, validation.changes[:, step]), "validation")],
        callbacks=[xgboost.callback.EarlyStopping(rounds=_PATIENCE, save_best=True)],
        verbose_eval=False,
    )
    # Quantiles are fitted apart, and can cross.
    return lambda windows: np.sort(booster.predict(_matrix(windows, step)), axis=1).astype(np.float64)


def _matrix(windows: Windows, step: int, labels: np.ndarray | None = None) -> xgboost.DMatrix:
    inputs, categories = windows.inputs, list(windows.of_kind("category").values())
    own = [*inputs["own:path"][:, :-1].T, inputs["own:level"], features.own_mean(windows), features.volatility(windows)]
    numbers = [*own, *inputs["noise"][:, -2:].T, *features.others(windows, step)]
    kinds = ["q"] * len(numbers) + ["c"] * len(categories)
    return xgboost.DMatrix(np.column_stack(numbers + categories), labels, feature_types=kinds, enable_categorical=True)
