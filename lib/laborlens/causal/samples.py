"""The estimation samples, with every firm-year that they leave out counted."""

from collections.abc import Sequence

import pandas as pd

from laborlens.runtime.ledger import Sieve
from laborlens.runtime.schemas import TASKS

FIRM_YEAR = ["firm_id", "year"]
_POOLED = "(other)"


def with_sectors(index: pd.DataFrame, min_firms: int) -> pd.DataFrame:
    """Gives each firm one sector for all years. Small and unknown sectors are pooled into one."""
    postings = index.groupby(["firm_id", index.sector.str.casefold()]).postings.sum().reset_index()
    sector = postings.sort_values(["postings", "sector"]).groupby("firm_id").sector.last()
    sector = sector[sector.map(sector.value_counts()) >= min_firms]
    return index.assign(sector=index.firm_id.map(sector.astype(object)).fillna(_POOLED))


def paper_sample(index: pd.DataFrame, years: Sequence[int], min_postings: int) -> Sieve:
    sieve = _usable(index, years, min_postings, "firm-years, paper's model")
    usable = sieve.rows
    sieve.rows = with_lags(usable, ["aife", *TASKS], FIRM_YEAR)
    sieve.drop(sieve.rows.aife_lag.isna(), "no usable previous year")
    third_years = with_lags(sieve.rows, ["aife_lag"], FIRM_YEAR).dropna(subset="aife_lag_lag")
    sieve.drop(~sieve.rows.firm_id.isin(third_years.firm_id), "firm never has three years in a row")
    _drop_singletons(sieve)
    return sieve


def split_sample(index: pd.DataFrame, halves: pd.DataFrame, years: Sequence[int], min_postings: int) -> Sieve:
    """Firm-years with each half's shares and lagged score side by side, as `routine_0`, `aife_1_lag` and so on."""
    sieve = _usable(index, years, min_postings, "firm-years, split sample")
    for half in (0, 1):
        columns = halves[halves.half == half].set_index(FIRM_YEAR)[["aife", *TASKS]].add_suffix(f"_{half}")
        sieve.rows = sieve.rows.join(columns, on=FIRM_YEAR)
    sieve.drop(sieve.rows.aife_0.isna() | sieve.rows.aife_1.isna(), "all postings fall in one half")
    sieve.rows = with_lags(sieve.rows, ["aife_0", "aife_1"], FIRM_YEAR)
    sieve.drop(sieve.rows.aife_0_lag.isna(), "no usable previous year")
    _drop_singletons(sieve)
    return sieve


def with_lags(rows: pd.DataFrame, columns: list[str], keys: list[str]) -> pd.DataFrame:
    """Joined on the year before. Shifting rows would reach across a gap."""
    earlier = rows[[*keys, *columns]].assign(year=rows.year + 1)
    return rows.merge(earlier.rename(columns={column: f"{column}_lag" for column in columns}), "left", keys)


def _usable(index: pd.DataFrame, years: Sequence[int], min_postings: int, unit: str) -> Sieve:
    sieve = Sieve(index, unit)
    sieve.drop(~sieve.rows.year.isin(years), "part year")
    sieve.drop(sieve.rows.postings < min_postings, f"under {min_postings} postings")
    return sieve


def _drop_singletons(sieve: Sieve) -> None:
    """A row alone in its fixed effect is fitted exactly, and would only shrink the errors."""
    while True:
        alone = ~sieve.rows.duplicated("firm_id", keep=False) | ~sieve.rows.duplicated(["sector", "year"], keep=False)
        if not alone.any():
            return
        sieve.drop(alone, "alone in its firm or sector-year")
