"""A sweep's trials as one table, with standard errors from the training set's replicates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Trial:
    # What sets it apart, replicates aside: the model and the grid's values.
    about: Mapping[str, str]
    # 0 is the training set as it is.
    replicate: int
    folder: str
    # Each with `metric`, `value` and perhaps the test set's `se`. Empty if it failed.
    metrics: Sequence[Mapping[str, Any]]
    error: str | None = None


def listed(trials: Sequence[Trial]) -> pd.DataFrame:
    rows = [
        {**trial.about, "replicate": trial.replicate, "folder": trial.folder, "error": trial.error}
        | {row["metric"]: row["value"] for row in trial.metrics}
        for trial in trials
    ]
    return pd.DataFrame(rows)


def summarised(trials: Sequence[Trial]) -> pd.DataFrame:
    """Differences are from each metric's first row. Replicates of one number share their people, so they are paired."""
    groups: dict[tuple, list[Trial]] = {}
    for trial in trials:
        groups.setdefault(tuple(trial.about.items()), []).append(trial)
    rows, references = [], {}
    for about, group in groups.items():
        found = [{"replicate": trial.replicate, "se": None, **row} for trial in group for row in trial.metrics]
        for metric, part in pd.DataFrame(found, columns=["replicate", "metric", "value", "se"]).groupby(
            "metric", sort=False
        ):
            by_replicate = part.set_index("replicate")
            values = by_replicate.value
            differences = values - references.setdefault(metric, values)
            rows.append(
                dict(about)
                | {"metric": metric, "value": values.get(0), "test_se": by_replicate.se.get(0)}
                | {
                    "training_se": _spread(values),
                    "difference": differences.get(0),
                    "difference_se": _spread(differences),
                }
                | {"replicates": int((values.index > 0).sum()), "failed": sum(not trial.metrics for trial in group)}
                | {"folder": group[0].folder}
            )
    return pd.DataFrame(rows).astype({"value": float, "test_se": float})


def _spread(values: pd.Series) -> float:
    return values[values.index > 0].std(ddof=1)
