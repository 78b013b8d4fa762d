"""Runs the bootstrap's replicates as Ray Tune trials."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import pandas as pd

from laborlens.causal.settings import BootstrapSettings
from laborlens.runtime.errors import UserError
from laborlens.runtime.stage import Stage, Summary
from laborlens.runtime.workspace import Workspace
from laborlens.training.settings import SweepSettings

if TYPE_CHECKING:
    from laborlens.runtime.run import Run

# A trial takes some seconds to start, and a cheap replicate less than one.
_BLOCK = 50


def blocks(replicates: int, size: int = _BLOCK) -> list[list[int]]:
    """A replicate follows from its number alone, so asking for more reuses every full block."""
    return [list(range(start, min(start + size, replicates))) for start in range(0, replicates, size)]


def run_all(run: "Run", shared: Sequence[Stage], trials: Sequence[Stage], settings: BootstrapSettings) -> None:
    if not trials:
        run.execute(shared)
        return
    from laborlens.training.sweep import run_trials

    sweep = SweepSettings(concurrent=settings.concurrent, retries=settings.retries)
    if failures := run_trials(run, shared, {trial.key: [trial] for trial in trials}, sweep):
        raise UserError(
            f"{len(failures)} of {len(trials)} bootstrap trials failed, one with {next(iter(failures.values()))}. "
            "The same command tries only those again."
        )


def saved(work: Workspace, estimates: Mapping[int, pd.DataFrame]) -> Summary:
    work.write(drawn_effects=pd.concat(rows.assign(replicate=number) for number, rows in estimates.items()))
    return Summary(f"{len(estimates)} replicates")
