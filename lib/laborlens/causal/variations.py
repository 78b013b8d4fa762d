"""The main specification on parts of the sample, and changed as a robustness check asks."""

from dataclasses import replace

import numpy as np
import pandas as pd

from laborlens.causal import fixed_effects, regression
from laborlens.causal.regression import Estimate, Model
from laborlens.causal.settings import Check
from laborlens.causal.study import Study, Unidentified, at_start, lagged

_CLUSTERS = {"firm": "unit", "year": "period", "sector": "sector", "country": "country"}


def by_income(study: Study) -> dict[str, pd.Series]:
    income = _known(study.rows, "income", "income groups need income=FILE and the firms' countries")
    is_high = at_start(study.rows, "income").eq("H")
    return {"high income": is_high, "low and middle income": income.notna() & ~is_high}


def by_size(study: Study, large: float) -> dict[str, pd.Series]:
    """Without a size, a firm is large if it posts more than the median firm in its first year."""
    rows = study.rows
    if "size" in rows:
        size = at_start(rows, "size")
        return {"large": size >= large, "small": size < large}
    _known(rows, "postings", "no firm's size is known")
    postings = at_start(rows, "postings")
    median = postings.groupby(rows.unit).first().median()
    return {"many postings": postings > median, "few postings": postings <= median}


def compared(study: Study, outcome: str, groups: dict[str, pd.Series], level: float) -> list[Estimate]:
    """Each group with its own fixed effects, and their difference."""
    model = fixed_effects.model(study, outcome)
    estimates: list[Estimate] = []
    if "cluster" in study.rows and set.intersection(*(set(study.rows.cluster[chosen]) for chosen in groups.values())):
        raise Unidentified("the groups share clusters, so their estimates are not independent")
    for name, chosen in groups.items():
        try:
            found = regression.fit(fixed_effects.sample(study, study.rows[chosen]).rows, model, study.min_firms)
        except Unidentified as reason:
            raise Unidentified(f"in the group of {name}, {reason}") from None
        estimates.append(regression.effect(found, level) | {"term": name})
    first, second = estimates
    about = {name: first[name] + second[name] for name in ("n", "firms", "clusters")} | {
        "error": regression.error(model)
    }
    difference, se = first["estimate"] - second["estimate"], np.hypot(first["se"], second["se"])
    informative = min(first["informative"], second["informative"])
    return [*estimates, regression.resting_on(about, difference, se, level, informative) | {"term": "difference"}]


def changed(study: Study, outcome: str, check: Check) -> tuple[pd.DataFrame, Model]:
    rows, model = _restricted(study.rows, check), fixed_effects.model(study, outcome)
    for name in (control.removeprefix("log_") for control in check.controls):
        _known(rows, name, f"the data do not give the firms' {name}")
        rows = lagged(rows.assign(**{f"log_{name}": fixed_effects.logarithm(rows, name)}), [f"log_{name}"])
    for name in {*check.cluster, *(["country"] if check.effects else [])} & {"sector", "country"}:
        if _known(rows, name, f"the firms' {name} is not known").nunique() < 2:
            raise Unidentified(f"all firms are in one {name}")
    return rows, replace(
        model,
        regressors=[*model.regressors, *(f"{name}_lag" for name in check.controls)],
        effects=[*model.effects, *(["country", "period", "half"] for _ in check.effects)],
        clusters=[_CLUSTERS[name] for name in check.cluster] or model.clusters,
    )


def _restricted(rows: pd.DataFrame, check: Check) -> pd.DataFrame:
    for sectors, is_kept in ((check.sectors, True), (check.without_sectors, False)):
        if sectors:
            sector = _known(rows, "sector", "the firms' sector is not known")
            starts = tuple(str(name).casefold() for name in sectors)
            is_named = sector.isin([name for name in sector.dropna().unique() if name.casefold().startswith(starts)])
            if not is_named.any():
                raise Unidentified(f"no sector begins with {', '.join(map(str, sectors))}")
            rows = rows[is_named == is_kept]
    if check.min_postings:
        rows = rows[_known(rows, "postings", "the number of postings is not known") >= check.min_postings]
    if check.without_largest:
        _known(rows, name := "size" if "size" in rows else "postings", "no firm's size is known")
        size = at_start(rows, name)
        rows = rows[size <= size.groupby(rows.unit).first().quantile(1 - check.without_largest)]
    return rows


def _known(rows: pd.DataFrame, column: str, otherwise: str) -> pd.Series:
    if column not in rows or rows[column].isna().all():
        raise Unidentified(otherwise)
    return rows[column]
