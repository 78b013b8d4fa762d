"""Linear models with fixed effects and clustered errors, from pyfixest."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyfixest

from laborlens.causal import score_tests
from laborlens.causal.study import SERIES, Unidentified
from laborlens.runtime.ledger import Sieve

Estimate = dict[str, Any]

# Below this, clustered errors are too small, and the wild cluster bootstrap gives the interval.
FEW_CLUSTERS = 30
# With fewer treated clusters, the error leaves out most of their noise, and no interval is given.
TOO_FEW = 5
_TOLERANCE = 1e-10


@dataclass(frozen=True)
class Model:
    outcome: str
    # The first is the one of interest, and the one that `instrument` stands in for.
    regressors: Sequence[str]
    # Each effect is by one or several columns.
    effects: Sequence[Sequence[str]]
    clusters: Sequence[str] = ("unit",)
    instrument: str | None = None
    weight: str | None = None

    @property
    def variables(self) -> list[str]:
        return [self.outcome, *self.regressors, *filter(None, [self.instrument])]


@dataclass(frozen=True)
class Fit:
    model: Model
    rows: pd.DataFrame
    coefficients: pd.Series
    covariance: pd.DataFrame
    clusters: int

    def estimate(self, regressor: str, level: float) -> Estimate:
        se = np.sqrt(max(0, self.covariance.loc[regressor, regressor]))
        about = counts(self.rows) | {"clusters": self.clusters, "error": error(self.model)}
        return resting_on(about, self.coefficients[regressor], se, level, self._informative(regressor))

    def _informative(self, regressor: str) -> int:
        """The clusters in which it changes. If it is a switch, no more than do not follow its commonest timing."""
        rows, clusters = self.rows, self.rows[self.model.clusters[0]]
        values = rows[regressor]
        changing = int((values.groupby(clusters).max() > values.groupby(clusters).min()).sum())
        if not (is_on := values == values.max()).any() or (values[~is_on] != values.min()).any():
            return changing
        start = rows.period.where(is_on).groupby([rows[name] for name in SERIES]).transform("min")
        switches = start[(start == rows.period) & (start > rows.period.min())]
        return min(changing, clusters[~start.isin(switches.mode()[:1])].nunique())


def resting_on(about: Estimate, estimate: float, se: float, level: float, informative: int) -> Estimate:
    """With few `informative` clusters, such as treated ones, it is their number that sets the interval."""
    freedom = min(about["clusters"], informative if informative < FEW_CLUSTERS else np.inf) - 1
    if informative < TOO_FEW:
        figures = {"estimate": estimate, "se": se, "low": -np.inf, "high": np.inf, "p": np.nan}
    else:
        figures = score_tests.wald(estimate, se, level, freedom)
    return about | figures | {"informative": informative}


def usable(sieve: Sieve, model: Model) -> Sieve:
    """A row alone in a fixed effect is fitted exactly, and would only shrink the errors."""
    keys = [name for effect in model.effects for name in effect]
    needed = [*model.variables, *model.clusters, *keys, *filter(None, [model.weight])]
    sieve.drop(sieve.rows[list(dict.fromkeys(needed))].isna().any(axis=1), "a missing value")
    while len(sieve.rows):
        alone = np.any([~sieve.rows.duplicated(list(effect), keep=False) for effect in model.effects], axis=0)
        if not alone.any():
            break
        sieve.drop(alone, "alone in a fixed effect")
    return sieve


def fit(rows: pd.DataFrame, model: Model, min_firms: int = 2, is_count: bool = False) -> Fit:
    rows = (sieve := usable(Sieve(rows, ""), model)).rows
    if (firms := rows.unit.nunique()) < min_firms:
        dropped = "".join(f" ({count:,} rows: {reason})" for reason, count in sieve.ledger().dropped.items())
        raise Unidentified(f"only {firms} firms have enough data in enough years{dropped}, and it takes {min_firms}")
    # Users' names stay out of the formula.
    names = {name: f"v{number}" for number, name in enumerate(dict.fromkeys(model.variables))}
    effects = {f"e{number}": _codes(rows, effect) for number, effect in enumerate(model.effects)}
    clusters = {f"c{number}": _codes(rows, [name]) for number, name in enumerate(model.clusters)}
    if (fewest := min(codes.max() + 1 for codes in clusters.values())) < 2:
        raise Unidentified("all rows lie in one cluster")
    _require_variation(rows, model)
    # The library's tolerance and its test of collinearity depend on the units.
    scale = _sizes(rows, list(names)).mask(lambda sizes: (sizes.index == model.outcome) & is_count, 1)
    data = (rows[list(names)] / scale).rename(columns=names).assign(**effects, **clusters, w=_weights(rows, model))
    formula, errors = _formula(model, names, effects), {"CRV1": "+".join(clusters)}
    if is_count:
        found = pyfixest.fepois(formula, data, vcov=errors)
    else:
        demeaner = pyfixest.MapDemeaner(fixef_tol=_TOLERANCE)
        found = pyfixest.feols(formula, data, vcov=errors, weights="w" if model.weight else None, demeaner=demeaner)
    terms = found.coef().index.map({ours: name for name, ours in names.items()})
    if model.regressors[0] not in terms:
        raise Unidentified("the treatment is collinear with the controls")
    units = scale[model.outcome] / scale[terms]
    covariance = pd.DataFrame(found._vcov * np.outer(units, units), terms, terms)
    return Fit(model, rows, found.coef().set_axis(terms) * units, covariance, int(fewest))


def effect(found: Fit, level: float) -> Estimate:
    """That of the first regressor, with an interval that holds for few clusters too."""
    model, figures = found.model, found.estimate(found.model.regressors[0], level)
    if model.instrument:
        first_stage = fit(found.rows, stage(model, model.regressors[0])).estimate(model.instrument, level)
        figures["first_stage_f"] = (first_stage["estimate"] / max(first_stage["se"], 1e-300)) ** 2
    if len(model.clusters) == 1 and found.clusters < FEW_CLUSTERS and np.isfinite(figures["low"]):
        figures |= score_tests.wild(clustered_scores(found), level)
        figures["error"] += "; wild bootstrap interval"
    return figures


def stage(model: Model, outcome: str) -> Model:
    """The first stage or the reduced form: `outcome` on the instrument."""
    assert model.instrument
    return Model(outcome, [model.instrument, *model.regressors[1:]], model.effects, model.clusters, None, model.weight)


def residuals(rows: pd.DataFrame, model: Model) -> tuple[np.ndarray, ...]:
    """Outcome, regressor and instrument with the effects and controls partialled out, and the weights."""
    weights = _weights(rows, model)
    columns = [model.outcome, model.regressors[0], model.instrument or model.regressors[0], *model.regressors[1:]]
    demeaned = within(rows, columns, model)
    main, root = demeaned[:, :3], np.sqrt(weights)[:, None]
    # Beside a control in dollars, one that is a share would pass for rounding error.
    controls = demeaned[:, 3:] / _sizes(rows, columns[3:]).to_numpy(float)
    main = main - controls @ np.linalg.lstsq(controls * root, main * root, rcond=1e-8)[0]
    return *main.T, weights


def clustered_scores(found: Fit) -> score_tests.Scores:
    outcome, regressor, instrument, weights = residuals(found.rows, found.model)
    clusters = _codes(found.rows, found.model.clusters[:1])
    sums = [np.bincount(clusters, weights * instrument * values) for values in (outcome, regressor)]
    return score_tests.Scores(sums[0].sum(), sums[1].sum(), sums[0], sums[1])


def counts(rows: pd.DataFrame) -> Estimate:
    return {"n": int((~rows.duplicated(["unit", "period"])).sum()), "firms": rows.unit.nunique()}


def _formula(model: Model, names: Mapping[str, str], effects: Iterable[str]) -> str:
    first, *controls = (names[name] for name in model.regressors)
    plain = (controls or ["1"]) if model.instrument else [first, *controls]
    formula = f"{names[model.outcome]} ~ {' + '.join(plain)} | {' + '.join(effects)}"
    return f"{formula} | {first} ~ {names[model.instrument]}" if model.instrument else formula


def _require_variation(rows: pd.DataFrame, model: Model) -> None:
    roles = {"outcome": model.outcome, "treatment": model.regressors[0], "instrument": model.instrument}
    columns = {role: name for role, name in roles.items() if name}
    spreads = within(rows, list(columns.values()), model).std(axis=0)
    for role, spread, size in zip(columns, spreads, rows[list(columns.values())].abs().mean(), strict=True):
        if spread <= 1e-7 * size:
            raise Unidentified(f"the {role} has no variation beyond the fixed effects")


def within(rows: pd.DataFrame, columns: list[str], model: Model) -> np.ndarray:
    effects = np.column_stack([_codes(rows, effect) for effect in model.effects]).astype(np.uint64)
    sizes = _sizes(rows, columns).to_numpy(float)
    values = np.column_stack([rows[name].to_numpy(float) for name in columns]) / sizes
    return pyfixest.estimation.demean(values, effects, _weights(rows, model), tol=_TOLERANCE)[0] * sizes


def _sizes(rows: pd.DataFrame, columns: list[str]) -> pd.Series:
    return rows[columns].abs().max().replace(0, 1)


def _weights(rows: pd.DataFrame, model: Model) -> np.ndarray:
    return rows[model.weight].to_numpy(float, copy=True) if model.weight else np.ones(len(rows))


def _codes(rows: pd.DataFrame, columns: Sequence[str]) -> np.ndarray:
    return rows.groupby(list(columns)).ngroup().to_numpy()


def error(model: Model) -> str:
    names = {"unit": "firm", "period": "year", "cluster": "the named groups"}
    return f"clustered by {' and '.join(names.get(name, name) for name in model.clusters)}"
