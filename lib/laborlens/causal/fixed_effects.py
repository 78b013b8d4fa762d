"""Two-way fixed effects of last year's AI intensity on a task share, with errors clustered by firm."""

from typing import Any

import numpy as np
import pandas as pd
import pyfixest

SPLIT_SAMPLE, PAPER = "split_sample", "paper"
TERM = "aife_lag"


def split_sample(sample: pd.DataFrame, outcome: str, level: float) -> dict[str, Any]:
    """One half's score instruments the other's, and the outcome comes from that other half alone.

    So the instrument shares no posting with the outcome, and the luck of which postings were drawn cannot
    link the two. Stacking both directions, each with its own fixed effects, gives exactly the mean of the
    two estimates, and clustering by firm accounts for their covariance.
    """
    stacked = pd.concat(
        pd.DataFrame(
            {
                "share": sample[f"{outcome}_{own}"],
                TERM: sample[f"aife_{own}_lag"],
                "instrument": sample[f"aife_{1 - own}_lag"],
                "firm": _codes(sample, "firm_id"),
                "firm_effect": 2 * _codes(sample, "firm_id") + own,
                "year_effect": 2 * _codes(sample, "sector", "year") + own,
            }
        )
        for own in (0, 1)
    ).reset_index(drop=True)
    fit = _fit(f"share ~ 1 | firm_effect + year_effect | {TERM} ~ instrument", stacked)
    first_stage = _fit(f"{TERM} ~ instrument | firm_effect + year_effect", stacked)
    return _row(SPLIT_SAMPLE, outcome, fit, sample, level) | {"first_stage_f": first_stage.tstat()["instrument"] ** 2}


def paper(sample: pd.DataFrame, outcome: str, level: float) -> dict[str, Any]:
    """With the lagged outcome and this year's log postings as controls. Postings do not tell a firm's age."""
    data = pd.DataFrame(
        {
            "share": sample[outcome],
            TERM: sample[TERM],
            "share_lag": sample[f"{outcome}_lag"],
            "log_postings": np.log(sample.postings),
            "firm": _codes(sample, "firm_id"),
            "year_effect": _codes(sample, "sector", "year"),
        }
    )
    fit = _fit(f"share ~ {TERM} + share_lag + log_postings | firm + year_effect", data)
    return _row(PAPER, outcome, fit, sample, level) | {"first_stage_f": None}


def _fit(formula: str, data: pd.DataFrame) -> Any:
    return pyfixest.feols(formula, data, vcov={"CRV1": "firm"})


def _codes(sample: pd.DataFrame, *columns: str) -> pd.Series:
    return sample.groupby(list(columns)).ngroup()


def _row(model: str, outcome: str, fit: Any, sample: pd.DataFrame, level: float) -> dict[str, Any]:
    low, high = fit.confint(alpha=1 - level).loc[TERM]
    figures = {"estimate": fit.coef()[TERM], "se": fit.se()[TERM], "low": low, "high": high}
    return {
        "model": model,
        "outcome": outcome,
        "term": TERM,
        **figures,
        "n": len(sample),
        "firms": sample.firm_id.nunique(),
    }
