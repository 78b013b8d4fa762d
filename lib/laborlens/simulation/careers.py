"""Workers who move among the synthetic economy's jobs."""

import numpy as np
import pandas as pd

from laborlens.simulation import wording
from laborlens.simulation.economy import FIELDS, LAST_YEAR

_YEARS, _ROLES = 8, 3
# By role, each year: the chances of leaving work, of changing role within the field, and of changing field.
_CHANCES = np.array([[0.10, 0.08, 0.17], [0.04, 0.05, 0.06], [0.06, 0.07, 0.07]])
_RETURN = 0.5


def simulate(workers: int, rng: np.random.Generator) -> pd.DataFrame:
    """Clerks are the likeliest to move, and mostly to be clerks elsewhere."""
    field, role = rng.integers(FIELDS, size=workers), rng.choice(_ROLES, workers, p=[0.4, 0.42, 0.18])
    is_out, born = np.zeros(workers, bool), rng.integers(1965, 1998, workers)
    years = []
    for year in range(LAST_YEAR - _YEARS + 1, LAST_YEAR + 1):
        jobs = np.where(is_out, "not employed", list(map(wording.code, field, role)))
        years.append(pd.DataFrame({"person_id": range(workers), "year": year, "occupation": jobs, "birth_year": born}))
        event = (rng.random((workers, 1)) > _CHANCES[role].cumsum(axis=1)).sum(axis=1)
        role = np.where(event == 1, (role + rng.integers(1, _ROLES, workers)) % _ROLES, role)
        field = np.where(event == 2, (field + rng.choice([-2, -1, 1, 2], workers)) % FIELDS, field)
        is_out = np.where(is_out, rng.random(workers) > _RETURN, event == 0)
    return pd.concat(years).sort_values(["person_id", "year"])
