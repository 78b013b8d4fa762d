"""Which postings people are to label, with the chance that each had of being drawn."""

import numpy as np
import pandas as pd

from laborlens.runtime.hashing import uniform

STRATA = ["region", "size", "length"]
_FIRM_YEAR = ["firm_id", "year"]


def one_of_each_firm_year(postings: pd.DataFrame, seed: int) -> pd.DataFrame:
    """At random. `postings` holds whole firms."""
    rows = postings.dropna(subset=_FIRM_YEAR).astype({"year": int})
    rows = rows.assign(
        firm_postings=rows.groupby(_FIRM_YEAR).posting_id.transform("size"),
        draw=np.array([uniform(seed, "gold", posting) for posting in rows.posting_id], float),
    )
    return rows.sort_values("draw").drop_duplicates(_FIRM_YEAR).drop(columns="draw")


def stratified(candidates: pd.DataFrame, size: int, rng: np.random.Generator) -> pd.DataFrame:
    """As many from each year, at even steps down a list that is sorted by stratum.

    So each stratum gets its share, and even one that is too small for a whole posting keeps a known chance.
    """
    years = candidates.year.value_counts().sort_index().sort_values(kind="stable")
    parts = [candidates.head(0).assign(probability=np.nan)]
    for number, (year, available) in enumerate(years.items()):
        # What a thin year cannot give goes to the others.
        count = min(available, -(-size // (len(years) - number)))
        size -= count
        own = candidates[candidates.year == year].sort_values("posting_id").sample(frac=1, random_state=rng)
        own = own.sort_values(STRATA, kind="stable")
        chances = _chances(own.firm_postings.to_numpy(float), count)
        places = np.searchsorted(chances.cumsum(), rng.uniform(1e-6, 1 - 1e-6) + np.arange(count))
        parts.append(own.assign(probability=chances / own.firm_postings).iloc[places])
    return pd.concat(parts, ignore_index=True)


def _chances(postings: np.ndarray, count: int) -> np.ndarray:
    """Half of them even and half by size, so that no weight is extreme in a mean over firms or over postings."""
    claims, is_sure = 1 / len(postings) + postings / postings.sum(), np.zeros(len(postings), bool)
    while not is_sure.all():
        chances = np.where(is_sure, 1, (count - is_sure.sum()) * claims / claims[~is_sure].sum())
        if chances.max() <= 1:
            return chances
        is_sure |= chances > 1
    return is_sure.astype(float)
