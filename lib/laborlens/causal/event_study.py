"""Outcomes by the years since adoption: by fixed effects, and by Callaway and Sant'Anna."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from laborlens.causal import regression, score_tests
from laborlens.causal.regression import Estimate, Model
from laborlens.causal.settings import EventSettings
from laborlens.causal.study import Unidentified


@dataclass(frozen=True)
class Events:
    estimates: list[Estimate]
    # The joint test that all leads are zero.
    leads: dict[str, float] | None
    # Callaway and Sant'Anna's effect of each cohort in each period.
    cells: pd.DataFrame = field(default_factory=pd.DataFrame)


def by_fixed_effects(rows: pd.DataFrame, model: Model, settings: EventSettings, level: float, min_firms: int) -> Events:
    """Every year but -1 has a coefficient or lies in an end's bin, so none joins the reference unnoticed."""
    _require_comparison(rows)
    if rows.cohort.notna().all():
        raise Unidentified("there are no untreated firms, without which fixed effects cannot tell event time from time")
    since = (rows.period - rows.cohort).clip(*settings.window or (None, None))
    years = sorted(set(since.dropna().astype(int)) - {-1}, key=lambda year: (year != 0, year))
    dummies = {f"event:{year}": (since == year).astype(float) for year in years}
    found = regression.fit(
        rows.assign(**dummies), replace(model, regressors=[*dummies, *model.regressors[1:]], instrument=None), min_firms
    )
    if not set(dummies) <= set(found.coefficients.index):
        raise Unidentified("some years since adoption cannot be told from the fixed effects")
    names = [f"event:{year}" for year in sorted(years)]
    estimates = [found.estimate(name, level) for name in names]
    return _with_bands(sorted(years), estimates, found.covariance.loc[names, names].to_numpy(), level)


def callaway_santanna(
    rows: pd.DataFrame, model: Model, settings: EventSettings, level: float, min_firms: int
) -> dict[str, Events]:
    """Over all cohorts, and over a balanced window. Each cell compares firms that are seen in both of its years."""
    from diff_diff import CallawaySantAnna

    if model.weight:
        raise Unidentified("columns.weight is given, and this estimator takes no weights here")
    controls = list(model.regressors[1:])
    rows = rows.dropna(subset=[model.outcome, *controls, *model.clusters])
    _require_comparison(rows)
    if (firms := rows.unit.nunique()) < min_firms:
        raise Unidentified(f"only {firms} firms can be followed through adoption, and it takes {min_firms}")
    if rows.cohort.notna().all():  # as in R, the last cohort serves as the untreated one until it adopts
        last = rows.cohort.max()
        rows = rows[rows.period < last].assign(cohort=lambda kept: kept.cohort.where(kept.cohort < last))
    covariates = {f"x{number}": rows[name] for number, name in enumerate(controls)}
    clusters = rows.groupby(model.clusters[0]).ngroup()
    data = rows[["series", "period"]].assign(y=rows[model.outcome], g=rows.cohort.fillna(0).astype(int), c=clusters)
    estimator = CallawaySantAnna(
        control_group=settings.comparison,
        base_period=settings.base_period,
        estimation_method=settings.method,
        cluster="c" if clusters.nunique() < rows.series.nunique() else None,
        # R trims only scores that are all but 0 or 1. The library's 1% would touch every small cohort.
        pscore_trim=1e-6,
    )
    try:
        found = estimator.fit(data.assign(**covariates), "y", "series", "period", "g", list(covariates) or None)
    except (ValueError, np.linalg.LinAlgError) as error:
        raise Unidentified(f"no cohort can be compared ({str(error).splitlines()[0]})") from None
    if not found.overall_se > 0:
        raise Unidentified("no adopter is seen before and after beside an untreated firm, or the outcome is constant")
    about = regression.counts(rows) | {"clusters": clusters.nunique(), "error": regression.error(model)}
    overall = score_tests.wald(found.overall_att, found.overall_se, level) | about | {"term": "after_adoption"}
    events = _aggregated(found.aggregate("event_study"), settings, level, about)
    everyone = Events([overall, *events.estimates], events.leads, _cells(found.group_time_effects))
    if not settings.balanced or rows.cohort.min() + settings.balanced > rows.period.max():
        return {"": everyone}
    window = (settings.window or (-(10**6), 0))[0], settings.balanced
    balanced = found.aggregate("event_study", balance_e=settings.balanced)
    return {
        "": everyone,
        "_balanced": _aggregated(balanced, settings.model_copy(update={"window": window}), level, about),
    }


def _aggregated(path: Any, settings: EventSettings, level: float, about: Estimate) -> Events:
    first, last = settings.window or (-np.inf, np.inf)
    estimate, se = pd.Series(path.att, path.event_time), pd.Series(path.se, path.event_time)
    years = [int(year) for year in se.index[se > 0] if first <= year <= last]
    estimates = [score_tests.wald(estimate[year], se[year], level) | about for year in years]
    places = pd.Index(path.vcov_index).get_indexer(years)
    return _with_bands(years, estimates, np.asarray(path.vcov)[np.ix_(places, places)], level)


def _with_bands(years: list[int], estimates: list[Estimate], covariance: np.ndarray, level: float) -> Events:
    if not years or not np.all(np.diag(covariance) > 0):
        raise Unidentified("the outcome does not vary around adoption")
    critical, rows = score_tests.simultaneous(covariance, level), []
    for year, row in zip(years, estimates, strict=True):
        reach = max(critical * row["se"], row["high"] - row["estimate"])
        band = {"band_low": row["estimate"] - reach, "band_high": row["estimate"] + reach}
        rows.append(row | band | {"term": f"year {year:+}", "event_time": year})
    leads = np.flatnonzero(np.array(years) < 0)
    values = np.array([row["estimate"] for row in estimates])
    return Events(rows, score_tests.joint(values[leads], covariance[np.ix_(leads, leads)]) if len(leads) else None)


def _cells(effects: dict[tuple[int, int], dict[str, Any]]) -> pd.DataFrame:
    rows = [
        (cohort, period, cell["effect"], cell["se"], cell["n_treated"], cell["n_control"])
        for (cohort, period), cell in effects.items()
        if np.isfinite(cell["se"])
    ]
    return pd.DataFrame(rows, columns=["cohort", "period", "estimate", "se", "treated", "untreated"])


def _require_comparison(rows: pd.DataFrame) -> None:
    if not (rows.period >= rows.cohort).any():
        raise Unidentified("no firm adopts while it is observed")
    if rows.cohort.notna().all() and rows.cohort.nunique() == 1:
        raise Unidentified("there are no untreated firms: all adopt at the same time")
