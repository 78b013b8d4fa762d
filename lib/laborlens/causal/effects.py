"""Estimate each task class's effect, or say why the data cannot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from laborlens.causal import fixed_effects, samples
from laborlens.causal.settings import EffectSettings
from laborlens.runtime.ledger import Ledger
from laborlens.runtime.schemas import SCHEMAS, TASKS, WEAK_INSTRUMENT

# With fewer examples of a class, the student's share of it is mostly the student's error.
_MIN_LABELS = 10
# From this many firms whose outcome changes, 95% intervals cover 93 to 97% (benchmarks/rare_outcomes.py).
_MIN_CHANGING_OUTCOMES = 5


@dataclass(frozen=True)
class Effects:
    table: pd.DataFrame
    # Why a task class has no effect.
    refused: dict[str, str]
    # Why an effect that is given should be read with care.
    cautions: list[str]
    by_sector: bool
    ledgers: list[Ledger]


def estimate(
    index: pd.DataFrame,
    halves: pd.DataFrame,
    years: Sequence[int],
    min_postings: int,
    labels: Mapping[str, int],
    settings: EffectSettings,
) -> Effects:
    """`labels` counts the student's training labels by class."""
    index = samples.with_sectors(index, settings.min_firms)
    split = samples.split_sample(index, halves, years, min_postings)
    paper = samples.paper_sample(index, years, min_postings)
    rows, refused, cautions = [], {}, []
    for outcome in TASKS:
        if reason := _obstacle(split.rows, outcome, labels[outcome], settings):
            refused[outcome] = reason
            continue
        rows.append(fixed_effects.split_sample(split.rows, outcome, settings.level))
        if (changing := _changing(split.rows[outcome], split.rows)) < settings.min_firms:
            cautions.append(f"The {outcome} share changes in only {changing} firms, and its estimate rests on them.")
        if reason := _obstacle(paper.rows, outcome, labels[outcome], settings):
            cautions.append(f"The paper's model is left out for the {outcome} share. In its own sample, {reason}.")
        else:
            rows.append(fixed_effects.paper(paper.rows, outcome, settings.level))
    table = pd.DataFrame(rows, columns=SCHEMAS["effects"].names)
    if (table.first_stage_f.astype(float) < WEAK_INSTRUMENT).any():
        cautions.append(
            "The two halves of a firm's postings agree too little on how its AI intensity changed (first-stage F "
            f"under {WEAK_INSTRUMENT}), so the split-sample intervals may be far too narrow."
        )
    return Effects(table, refused, cautions, split.rows.sector.nunique() > 1, [split.ledger(), paper.ledger()])


def _obstacle(sample: pd.DataFrame, outcome: str, labels: int, settings: EffectSettings) -> str | None:
    if (firms := sample.firm_id.nunique()) < settings.min_firms:
        return (
            f"only {firms} firms have enough postings in enough years, and clustered errors need {settings.min_firms}"
        )
    share = (sample[outcome] * sample.postings).sum() / sample.postings.sum()
    if share < settings.min_share:
        return f"{outcome} postings are too rare to measure ({share:.2%} of the sample, under {settings.min_share:.0%})"
    if labels < _MIN_LABELS:
        return f"{outcome} postings are too rare to measure (the student saw {labels} labelled ones)"
    if (changing := _changing(sample[outcome], sample)) < _MIN_CHANGING_OUTCOMES:
        return f"the {outcome} share changes in only {changing} firms"
    lagged_score = sample.filter(regex=r"^aife.*_lag$").sum(axis=1).round(6)
    if (changing := _changing(lagged_score, sample)) < settings.min_firms:
        return f"AI intensity changes in only {changing} firms, and clustered errors need {settings.min_firms}"
    return None


def _changing(values: pd.Series, sample: pd.DataFrame) -> int:
    return int((values.groupby(sample.firm_id).nunique() > 1).sum())
