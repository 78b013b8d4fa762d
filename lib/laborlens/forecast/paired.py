"""The mean of paired differences, whose errors go together within a firm."""

import numpy as np
import pandas as pd
from scipy import stats


def mean(differences: np.ndarray, firms: pd.Series | np.ndarray) -> tuple[float, float, int]:
    """The mean, its standard error, and the number of firms."""
    centre = float(differences.mean())
    sums = np.bincount(pd.factorize(firms)[0], differences - centre)
    count = len(sums)
    se = np.sqrt(sums @ sums * count / (count - 1)) / len(differences) if count > 1 else np.nan
    return centre, float(se), count


def interval(differences: np.ndarray, firms: pd.Series | np.ndarray) -> dict[str, float]:
    """At 95%."""
    centre, se, count = mean(differences, firms)
    reach = stats.t.ppf(0.975, count - 1) * se
    return {"difference": centre, "low": centre - reach, "high": centre + reach}
