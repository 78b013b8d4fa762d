"""One replicate's redrawn firms and estimates, and the errors that many replicates give."""

from dataclasses import replace

import numpy as np
import pandas as pd

from laborlens.causal import score_tests
from laborlens.causal.analysis import Analysis
from laborlens.causal.settings import EffectSettings
from laborlens.causal.study import Study

KEYS = ["model", "outcome", "term"]


def copies(groups: pd.Series, rng: np.random.Generator) -> pd.Series:
    """How often each firm is drawn. `groups` gives each firm's cluster, and whole clusters are drawn."""
    numbers, names = pd.factorize(groups, sort=True, use_na_sentinel=False)
    return pd.Series(rng.multinomial(len(names), np.full(len(names), 1 / len(names)))[numbers], groups.index)


def redrawn(study: Study, times: pd.Series) -> Study:
    """A firm drawn twice becomes two units. It keeps its firm_id, so that its twin too is left out of its shifts."""

    def repeated(rows: pd.DataFrame) -> pd.DataFrame:
        drawn = rows.loc[rows.index.repeat(rows.firm_id.map(times))]
        unit = drawn.unit.to_numpy() * (times.max() + 1) + drawn.groupby(level=0).cumcount().to_numpy()
        return drawn.assign(unit=unit).reset_index(drop=True)

    return replace(study, whole=repeated(study.whole), halves=None if study.halves is None else repeated(study.halves))


def estimates(study: Study, settings: EffectSettings) -> pd.DataFrame:
    analysis = Analysis(
        study, settings.model_copy(update={"events": settings.events.model_copy(update={"balanced": 0})})
    )
    for name, estimator in analysis.main_estimators().items():
        analysis.run(name, estimator, study.outcomes)
    return analysis.table()[[*KEYS, "estimate"]]


def beside(effects: pd.DataFrame, replicates: pd.DataFrame, level: float) -> pd.DataFrame:
    """Adds the replicates' spread, and the normal interval around the estimate that it gives."""
    spread = replicates.groupby(KEYS).estimate.agg(bootstrap_se="std", replicates="count")
    rows = effects.drop(columns=spread.columns).join(spread, on=KEYS)
    unit = score_tests.wald(0, 1, level)
    return rows.assign(
        bootstrap_low=rows.estimate + unit["low"] * rows.bootstrap_se,
        bootstrap_high=rows.estimate + unit["high"] * rows.bootstrap_se,
    )
