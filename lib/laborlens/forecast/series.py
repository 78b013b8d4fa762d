"""The panel that is forecast, whether it comes from postings or from a user's file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import pandas as pd


@dataclass(frozen=True)
class Series:
    """Rows have firm_id, year and value, and may have postings.

    Other inputs are named by their kind: `indicator:NAME` may lead the value, `known:NAME` is known ahead, and
    `category:NAME` and `covariate:NAME` describe the firm. A row with no value only holds such inputs.
    """

    rows: pd.DataFrame
    # Years in a period.
    step: int = 1
    bounds: tuple[float, float] | None = None

    @property
    def indicators(self) -> list[str]:
        return [name.partition(":")[2] for name in of_kind(self.rows, "indicator")]

    def without(self, indicators: Iterable[str]) -> "Series":
        return replace(self, rows=self.rows.drop(columns=[f"indicator:{name}" for name in indicators]))

    def at(self, origin: int) -> "Series":
        """What was known then."""
        ahead = of_kind(self.rows, "known")
        later = self.rows.loc[(self.rows.year > origin) & bool(ahead), ["firm_id", "year", *ahead]]
        rows = pd.concat([self.rows[self.rows.year <= origin], later])
        return replace(self, rows=rows.sort_values(["firm_id", "year"], ignore_index=True))

    def lookup(self, column: str, firms: pd.Series, years: pd.Series) -> pd.Series:
        keys = pd.MultiIndex.from_arrays([firms, years])
        return self.rows.set_index(["firm_id", "year"])[column].reindex(keys).set_axis(firms.index)


def of_kind(names: Iterable[str], kind: str) -> list[str]:
    return [name for name in names if name.startswith(f"{kind}:")]


def origins(years: Sequence[int], horizons: int, backtests: int, step: int = 1) -> list[int]:
    """The last year, after the latest earlier ones. The first of those lies far enough back to check every horizon."""
    first = max(years[0] + step, years[-1] - max(backtests, horizons) * step)
    return [*[year for year in years[:-1] if year >= first][:backtests], years[-1]]
