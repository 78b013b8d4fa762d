"""The shift-share instrument: a firm's early mix of occupations, times the rise in their scores at other firms."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from laborlens.causal.settings import ShiftShareSettings
from laborlens.causal.study import Occupations, Unidentified


@dataclass(frozen=True)
class Instrument:
    # firm_id, half, year, instrument, covered (the share of the firm's mix that has a shift), and `row` in `shares`.
    rows: pd.DataFrame
    # A row for each of those, and a column for each of `shocks`.
    shares: sparse.csr_array
    # code, year, shift (over all firms)
    shocks: pd.DataFrame


def build(occupations: Occupations, years: list[int], settings: ShiftShareSettings, papers: bool = False) -> Instrument:
    """A half's shares come from the other half's postings. The paper's come from all, with growth as shifts."""
    base, later = years[: settings.base_years], years[settings.base_years :]
    cells = occupations.cells[occupations.cells.year.isin(years)]
    mix = cells[cells.year.isin(base)].assign(half=lambda early: 0 if papers else 1 - early.half)
    mix = mix.groupby(["firm_id", "half", "code"], as_index=False).postings.sum()
    if mix.empty or len(later) < 3:
        raise Unidentified(f"it takes coded postings in {len(base)} base years, and three years after them")
    share = (mix.postings / mix.groupby(["firm_id", "half"]).postings.transform("sum")).to_numpy()
    codes, code = np.unique(mix.code.to_numpy(object), return_inverse=True)

    totals = _by_year(occupations.totals, pd.DataFrame({"code": codes}), years)
    own = _by_year(
        cells.groupby(["firm_id", "code", "year"], as_index=False)[["postings", "total"]].sum().assign(firms=1),
        mix[["firm_id", "code"]],
        years,
    )
    common = _shifts(totals, len(base), settings.min_firms, papers)
    shifts = _shifts({name: totals[name][code] - own[name] for name in totals}, len(base), settings.min_firms, papers)

    series = mix.groupby(["firm_id", "half"]).ngroup().to_numpy()
    row = (series[:, None] * len(later) + np.arange(len(later))).ravel()
    shock = (code[:, None] * len(later) + np.arange(len(later))).ravel()
    covered = (share[:, None] * np.isfinite(shifts)).ravel()
    rows = mix[["firm_id", "half"]].drop_duplicates().merge(pd.DataFrame({"year": later}), "cross")
    # A missing shift is zero and its share is controlled for. The other shares are not scaled up.
    rows = rows.assign(
        instrument=np.bincount(row, covered * np.nan_to_num(shifts).ravel()), covered=np.bincount(row, covered)
    )
    shocks = pd.MultiIndex.from_product([codes, later], names=["code", "year"]).to_frame(index=False)
    shares = sparse.csr_array((covered, (row, shock)), (len(rows), len(shocks)))
    return Instrument(rows.rename_axis("row").reset_index(), shares, shocks.assign(shift=np.nan_to_num(common).ravel()))


def _by_year(sums: pd.DataFrame, keys: pd.DataFrame, years: list[int]) -> dict[str, np.ndarray]:
    """Each of the sums, with a row for each of the keys and a column for each year."""
    found = keys.assign(place=np.arange(len(keys))).merge(sums[sums.year.isin(years)])
    grids = {name: np.zeros((len(keys), len(years))) for name in ("postings", "total", "firms")}
    for name, grid in grids.items():
        np.add.at(grid, (found.place.to_numpy(), np.searchsorted(years, found.year)), found[name].to_numpy())
    return grids


def _shifts(sums: dict[str, np.ndarray], base: int, min_firms: int, papers: bool) -> np.ndarray:
    """For the years after the base. Missing where too few firms post the occupation."""
    with np.errstate(divide="ignore", invalid="ignore"):
        means = np.where(sums["firms"] >= min_firms, sums["total"] / sums["postings"], np.nan)
        if papers:
            shifts = means[:, base:] / means[:, base - 1 : -1] - 1
        else:
            start = sums["total"][:, :base].sum(1) / sums["postings"][:, :base].sum(1)
            shifts = means[:, base:] - np.where(sums["firms"][:, :base].max(1) >= min_firms, start, np.nan)[:, None]
    return np.where(np.isfinite(shifts), shifts, np.nan)
