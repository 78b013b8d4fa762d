"""A firm's recent history as the network's input, and its later changes as the target."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from laborlens.runtime.hashing import uniform

# What varies by year. `gap` is that year's score less the score in the window's last year.
INDICATORS = ("velocity", "own_move", "dispersion", "distance")
FEATURES = ("gap", "aife", "log_postings", *INDICATORS, "observed", "has_velocity", "has_distance")
CATEGORIES = ("sector", "country")

# Ten years are too few to set some aside for validation and calibration at three years ahead. Firms are not.
_ROLES = {"train": 0.6, "validation": 0.75, "calibration": 1.0}
_FIRMS_PER_CATEGORY = 20


@dataclass(frozen=True)
class Windows:
    # One row for each window: firm_id, year (its last), aife, role.
    rows: pd.DataFrame
    history: np.ndarray  # (windows, years, FEATURES), zero where a year is missing
    categories: np.ndarray  # (windows, CATEGORIES), zero for a rare or unknown one
    changes: np.ndarray  # (windows, horizons), NaN where not known at the origin

    def labelled(self, role: str) -> np.ndarray:
        return np.flatnonzero((self.rows.role == role).to_numpy() & ~np.isnan(self.changes).all(axis=1))


def build(panel: pd.DataFrame, origin: int, years: int, horizons: int, seed: int) -> Windows:
    """Every firm-year up to the origin ends one window. Nothing later is looked at, even for scaling."""
    rows = panel[panel.year <= origin].sort_values(["firm_id", "year"], ignore_index=True)
    rows["role"] = rows.firm_id.map({firm: _role(firm, seed) for firm in rows.firm_id.unique()})
    training = rows[rows.role == "train"]
    measures = rows[["aife", *INDICATORS]].astype(float).assign(log_postings=np.log(rows.postings))
    known = measures.loc[training.index]
    scaled = ((measures - known.mean()) / known.std().where(known.std() > 0)).fillna(0.0)
    flags = {"observed": 1.0, "has_velocity": rows.velocity.notna(), "has_distance": rows.distance.notna()}
    yearly = scaled.assign(gap=0.0, **flags)[list(FEATURES)].to_numpy(np.float32)

    positions = pd.MultiIndex.from_frame(rows[["firm_id", "year"]])

    def at(offsets: range) -> np.ndarray:
        """The row of the same firm so many years on, or -1."""
        keys = (pd.MultiIndex.from_arrays([rows.firm_id, rows.year + offset]) for offset in offsets)
        return np.stack([positions.get_indexer(key) for key in keys], axis=1)

    scores = rows.aife.to_numpy()
    past, future = at(range(1 - years, 1)), at(range(1, horizons + 1))
    history = yearly[past]
    history[..., FEATURES.index("gap")] = scores[past] - scores[:, None]
    history[past < 0] = 0
    return Windows(
        rows[["firm_id", "year", "aife", "role"]],
        history,
        np.stack([_codes(rows[column], training, column) for column in CATEGORIES], axis=1),
        np.where(future < 0, np.nan, scores[future] - scores[:, None]),
    )


def _role(firm: str, seed: int) -> str:
    draw = uniform(seed, "role", firm)
    return next(role for role, bound in _ROLES.items() if draw < bound)


def _codes(values: pd.Series, training: pd.DataFrame, column: str) -> np.ndarray:
    firms = training.groupby(column).firm_id.nunique()
    return firms.index[firms >= _FIRMS_PER_CATEGORY].get_indexer(values) + 1
