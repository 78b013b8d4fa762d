"""A firm's recent history as a model's input, and its later changes as the target."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from laborlens.forecast.series import Series, of_kind
from laborlens.runtime.hashing import uniform

# Ten years are too few to set some aside for validation and calibration at three years ahead. Firms are not.
_ROLES = {"train": 0.6, "validation": 0.75, "calibration": 1.0}
_FIRMS_PER_CATEGORY = 20
OWN = "own history"


@dataclass(frozen=True)
class Windows:
    """Values are in units of `scale`, the typical yearly change. Whatever is not known is NaN.

    `inputs` has a row for each window. `own:path` (each year's value less the last), `noise` (one over the root of the
    postings) and indicators have a column for each past year, and known inputs one for each horizon. `own:current`,
    `own:level` (less the year's mean), covariates and categories (0 for a rare one) are single values.
    """

    # firm_id, year (the window's last), value, role
    rows: pd.DataFrame
    inputs: dict[str, np.ndarray]
    changes: np.ndarray  # (windows, horizons)
    scale: float

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: np.ndarray | slice) -> "Windows":
        inputs = {name: values[rows] for name, values in self.inputs.items()}
        return Windows(self.rows.iloc[rows], inputs, self.changes[rows], self.scale)

    def labelled(self, role: str) -> "Windows":
        return self.take((self.rows.role == role).to_numpy() & ~np.isnan(self.changes).all(axis=1))

    def sample(self, most: int, seed: int) -> "Windows":
        return self.take(np.sort(np.random.default_rng(seed).permutation(len(self))[:most]))

    def of_kind(self, kind: str) -> dict[str, np.ndarray]:
        return {name: self.inputs[name] for name in of_kind(self.inputs, kind)}

    def without_indicators(self) -> "Windows":
        dropped = self.of_kind("indicator")
        return replace(self, inputs={name: values for name, values in self.inputs.items() if name not in dropped})

    def is_informed(self) -> np.ndarray:
        """For each window and horizon, whether the inputs that are known ahead are there."""
        return np.all([np.ones(self.changes.shape, bool), *map(np.isfinite, self.of_kind("known").values())], axis=0)


# Gives the lower quantile, the median and the upper quantile of the changes, as (windows, horizons, 3).
Model = Callable[[Windows], np.ndarray]


def variable(name: str) -> str:
    """What users call an input."""
    return OWN if name.startswith("own:") else "postings" if name == "noise" else name.partition(":")[2]


def build(series: Series, origin: int, history: int, horizons: int, seed: int) -> Windows:
    """Every firm-year with a value ends one window. Nothing after the origin is looked at, even for scaling."""
    table = series.at(origin).rows
    positions = pd.MultiIndex.from_frame(table[["firm_id", "year"]])
    is_window = table.value.notna().to_numpy()
    role = table.firm_id.map(_roles(table.firm_id[is_window], seed))
    rows = table.loc[is_window, ["firm_id", "year", "value"]].assign(role=role).reset_index(drop=True)
    is_training = is_window & (role == "train")

    def at(steps: range) -> np.ndarray:
        """The row of the same firm so many periods on, or -1."""
        keys = (pd.MultiIndex.from_arrays([rows.firm_id, rows.year + ahead * series.step]) for ahead in steps)
        return np.stack([positions.get_indexer(key) for key in keys], axis=1)

    def spread(values: pd.Series, places: np.ndarray) -> np.ndarray:
        return np.append(values.to_numpy(float), np.nan)[places]

    def standardised(values: pd.Series) -> pd.Series:
        deviation = values[is_training].std()
        return (values - values[is_training].mean()) / (deviation if deviation > 0 else 1.0)

    def less_the_years_mean(values: pd.Series) -> pd.Series:
        """Held-out firms share their years with training firms, so they would reward telling the year."""
        return values - values.groupby(table.year).transform("mean")

    past, future, current = at(range(1 - history, 1)), at(range(1, horizons + 1)), rows.value.to_numpy()[:, None]
    changes = spread(table.value, future) - current
    scale = float(np.nan_to_num(pd.Series(np.abs(changes[rows.role == "train", 0])).mean())) or 1.0
    noise = table.get("postings", pd.Series(1.0, table.index)) ** -0.5
    inputs = {
        "own:path": (spread(table.value, past) - current) / scale,
        "own:current": current[:, 0] / scale,
        "own:level": less_the_years_mean(table.value).to_numpy()[is_window] / scale,
        "noise": spread(noise.fillna(noise.median()).fillna(1.0).where(is_window), past),
    }
    for name in of_kind(table, "indicator"):
        inputs[name] = spread(standardised(less_the_years_mean(table[name].astype(float))), past)
    for name in of_kind(table, "known"):
        inputs[name] = spread(standardised(table[name]), future)
    described = table[[*of_kind(table, "covariate"), *of_kind(table, "category")]].groupby(table.firm_id).ffill()
    for name in of_kind(table, "covariate"):  # sizes and revenues span orders of magnitude
        inputs[name] = standardised(np.arcsinh(described[name].astype(float))).to_numpy()[is_window]
    changes = np.where(Windows(rows, inputs, changes, scale).is_informed(), changes / scale, np.nan)
    # A category that no label goes with would have an untrained embedding.
    teaches = (rows.role == "train").to_numpy() & np.isfinite(changes[:, 0])
    for name in of_kind(table, "category"):
        values = described[name].to_numpy(object)[is_window]
        firms = rows.firm_id[teaches].groupby(values[teaches]).nunique()
        inputs[name] = firms.index[firms >= _FIRMS_PER_CATEGORY].get_indexer(values) + 1
    return Windows(rows, _varying(inputs), changes, scale)


def _varying(inputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    optional = [name for kind in ("indicator", "covariate", "category") for name in of_kind(inputs, kind)]
    return {name: values for name, values in inputs.items() if name not in optional or np.nan_to_num(values).any()}


def _roles(firms: pd.Series, seed: int) -> pd.Series:
    """In exact shares among the firms with several years, which are the ones with labels."""
    years = firms.value_counts()
    draws = pd.Series([uniform(seed, "role", firm) for firm in years.index], years.index)
    places = np.searchsorted(list(_ROLES.values()), draws.groupby(years > 1).rank(pct=True))
    return pd.Series(np.array(list(_ROLES))[places], years.index)
