"""A sweep's trials as one table, with standard errors from the test set and from the training set's replicates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Measured:
    value: float
    # Over resamples of the test set, which are the same for all trials with that test set.
    resamples: ArrayLike = ()
    n: int | None = None


@dataclass(frozen=True)
class Trial:
    # What sets it apart, replicates aside: the model and the grid's values.
    about: Mapping[str, str]
    # 0 is the training set as it is.
    replicate: int
    folder: str
    # Empty if it failed.
    metrics: Mapping[str, Measured] = field(default_factory=dict)
    test_set: str = ""
    error: str | None = None


def name_of(about: Mapping[str, str]) -> str:
    return " ".join(value if key == "model" else f"{key}={value}" for key, value in about.items())


def listed(trials: Sequence[Trial]) -> pd.DataFrame:
    rows = [
        {**trial.about, "replicate": trial.replicate, "folder": trial.folder, "error": trial.error}
        | {name: found.value for name, found in trial.metrics.items()}
        for trial in trials
    ]
    return pd.DataFrame(rows)


def summarised(trials: Sequence[Trial]) -> pd.DataFrame:
    """A difference is from the first row with that metric on the same test records.

    Replicates of one number share their people, so its errors are paired in both sets.
    """
    groups: dict[str, list[Trial]] = {}
    for trial in trials:
        groups.setdefault(name_of(trial.about), []).append(trial)
    rows = []
    references: dict[tuple, tuple[str, pd.Series, pd.Series]] = {}
    for name, group in groups.items():
        for metric in dict.fromkeys(metric for trial in group for metric in trial.metrics):
            having = [trial for trial in group if metric in trial.metrics]
            measured = {trial.replicate: trial.metrics[metric] for trial in having}
            values = pd.Series({replicate: found.value for replicate, found in measured.items()})
            resamples = pd.Series(measured[0].resamples if 0 in measured else (), dtype=float)
            n = having[0].metrics[metric].n
            row: dict[str, Any] = {**group[0].about, "metric": metric, "n": n, "folder": group[0].folder}
            row |= dict(zip(("value", "test_se", "training_se"), _figures(values, resamples), strict=True))
            row |= {"replicates": int((values.index > 0).sum()), "failed": sum(not trial.metrics for trial in group)}
            versus, *theirs = references.setdefault((metric, having[0].test_set, n), (name, values, resamples))
            gaps = _figures(values - theirs[0], resamples - theirs[1]) if versus != name else [float("nan")] * 3
            row |= dict(zip(("difference", "difference_test_se", "difference_training_se"), gaps, strict=True))
            rows.append(row | {"versus": None if versus == name else versus})
    return pd.DataFrame(rows)


def _figures(by_replicate: pd.Series, resamples: pd.Series) -> list[float]:
    return [by_replicate.get(0, float("nan")), resamples.std(), by_replicate[by_replicate.index > 0].std()]
