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
        places = ((rng.random() + np.arange(count)) * available / max(count, 1)).astype(int)
        drawn = own.sort_values(STRATA, kind="stable").iloc[places]
        parts.append(drawn.assign(probability=count / available / drawn.firm_postings))
    return pd.concat(parts, ignore_index=True)
