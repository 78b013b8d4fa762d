"""From forecasts of AI intensity to warnings about the routine share of a firm's postings."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from laborlens.runtime.schemas import WEAK_INSTRUMENT


def obstacle(effect: Mapping[str, Any]) -> str | None:
    """Why this estimate cannot carry warnings, if it cannot."""
    if None in (effect["first_stage_f"], effect["low"]) or effect["first_stage_f"] < WEAK_INSTRUMENT:
        return f"the effect on the routine share is too weakly identified (first-stage F under {WEAK_INSTRUMENT})"
    if effect["low"] <= 0 <= effect["high"]:
        return "the effect on the routine share cannot be told from zero"
    return None


def implied_changes(forecasts: pd.DataFrame, effect: Mapping[str, Any], points: float) -> pd.DataFrame:
    """The change in the routine share, in percentage points, that each forecast implies.

    `forecasts` also holds the current `routine` share. The interval carries both uncertainties.
    """
    rises = forecasts[["low", "high"]].sub(forecasts.current, axis=0).to_numpy()
    corners = np.concatenate([rises * effect["low"], rises * effect["high"]], axis=1)
    share = forecasts.routine.to_numpy()

    def feasible(change: np.ndarray) -> np.ndarray:
        return 100 * np.clip(change, -share, 1 - share)

    low, high = feasible(corners.min(axis=1)), feasible(corners.max(axis=1))
    return forecasts.assign(
        # The effect is of last year's intensity.
        hiring_year=forecasts.origin + forecasts.horizon + 1,
        change=feasible(effect["estimate"] * (forecasts.forecast - forecasts.current).to_numpy()),
        low=low,
        high=high,
        flag=np.select([high < -points, low < -points], ["likely", "possible"], ""),
    )


def flagged(changes: pd.DataFrame) -> pd.DataFrame:
    return changes[changes.flag != ""].sort_values(["flag", "change", "firm_id", "horizon"])


def risers(forecasts: pd.DataFrame) -> pd.DataFrame:
    """Forecasts of a rise, the largest first."""
    rising = forecasts[forecasts.forecast > forecasts.current]
    return rising.iloc[np.argsort((rising.current - rising.forecast).to_numpy(), kind="stable")]
