"""The data of a causal analysis, whether they come from postings or from a user's panel."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

# A series is a firm, or one half of its postings.
SERIES = ["unit", "half"]


class Unidentified(Exception):
    """These data cannot give this estimate. The message completes "There is no estimate, as ..."."""


@dataclass(frozen=True)
class Occupations:
    # firm_id, year, half, code, postings, total (of the scores). Only for firms that may enter a sample.
    cells: pd.DataFrame
    # year, code, postings, total, firms. Over all firms.
    totals: pd.DataFrame


@dataclass(frozen=True)
class Study:
    """Rows have unit, firm_id, year, period, half, sector, stratum, and what else is known.

    `period` counts the panel's steps, and `stratum` is the group that has its own year effects. The rest is named
    treatment, cohort, instrument, weight, cluster, country, income, size, age, revenue, postings, `outcome:NAME` and
    `control:NAME`, so that a user's names cannot collide with ours.
    """

    # One row for each firm and year.
    whole: pd.DataFrame
    outcomes: list[str]
    treatment: str
    lag: int
    controls: Sequence[str] = ()
    # With postings at hand: a row for each half of them, whose `other` is the other half's score.
    halves: pd.DataFrame | None = None
    occupations: Occupations | None = None
    # The fewest firms that an estimate may rest on.
    min_firms: int = 6
    # Years in a period.
    step: int = 1
    # For a user's panel: which columns were taken for what, in sentences.
    reading: str = ""

    @property
    def rows(self) -> pd.DataFrame:
        return self.whole if self.halves is None else self.halves

    @property
    def term(self) -> str:
        return self.treatment + {0: "", 1: "_lag"}.get(self.lag, f"_lag{self.lag}")

    def year_of(self, periods: pd.Series) -> pd.Series:
        return self.whole.year.min() + self.step * (periods - self.whole.period.min())


def lagged(rows: pd.DataFrame, columns: Sequence[str], lag: int = 1) -> pd.DataFrame:
    """Adds NAME_lag by looking up the earlier period. Shifting rows would reach across a gap."""
    rows = rows.reset_index(drop=True)
    places = pd.Index((2 * rows.unit.to_numpy(np.int64) + rows.half.to_numpy(np.int64)) * 2**32 + rows.period)
    earlier = rows[list(columns)].reindex(places.get_indexer(places - lag)).set_axis(rows.index)
    return rows.assign(**{f"{name}_lag": earlier[name] for name in columns})


def at_start(rows: pd.DataFrame, column: str) -> pd.Series:
    """Each row's firm's first known value. A later one could be an effect of the treatment."""
    return rows.unit.map(rows.sort_values("period").groupby("unit")[column].first())
