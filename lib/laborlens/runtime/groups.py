"""Groups for strata and for tables."""

import pandas as pd


def thirds(sizes: pd.Series) -> pd.Series:
    """Rows of one size stay together."""
    places = (sizes > sizes.quantile(1 / 3)).astype(int) + (sizes > sizes.quantile(2 / 3))
    return places.map({0: "1 small", 1: "2 medium", 2: "3 large"}).where(sizes.notna())
