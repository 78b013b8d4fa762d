"""The whole analysis of a study, and what a reader must know to trust it."""

from contextlib import suppress
from functools import partial

from laborlens.causal import fixed_effects, samples
from laborlens.causal.analysis import Analysis
from laborlens.causal.regression import FEW_CLUSTERS
from laborlens.causal.settings import EffectSettings
from laborlens.causal.study import Study, Unidentified
from laborlens.runtime.schemas import WEAK_INSTRUMENT


def analyse(study: Study, settings: EffectSettings) -> Analysis:
    analysis = Analysis(study, settings)
    for name, estimator in (analysis.main_estimators() | analysis.further_estimators()).items():
        analysis.run(name, estimator, study.outcomes)
    if study.halves is not None and study.outcomes:
        # An effect per crossing means little without the rise in the score that a crossing brings.
        analysis.run("callaway_santanna", analysis.callaway_santanna, ["aife"])
        with suppress(Unidentified):
            analysis.facts["reliability"] = fixed_effects.reliability(study)
        if "routine" in study.outcomes:
            analysis.run("split_sample", analysis.main, [samples.NON_AI])
            analysis.run("poisson", partial(fixed_effects.counts, study, level=settings.level), [samples.COUNT])
            analysis.run("shift_share_with_base_routine", analysis.with_base_routine, ["routine"])
    return analysis


def cautions(analysis: Analysis) -> list[str]:
    study, table, found = analysis.study, analysis.table(), []
    if study.halves is not None:
        rows = fixed_effects.sample(study).rows
        changing = {task: samples.changing(rows, f"outcome:{task}") for task in study.outcomes}
        found += [
            f"The {task} share changes in only {firms} firms, and its estimate rests on them."
            for task, firms in changing.items()
            if firms < study.min_firms
        ]
    weak = set(table.model[table.first_stage_f.astype(float) < WEAK_INSTRUMENT])
    if "split_sample" in weak:
        found.append(
            "The two halves of a firm's postings agree too little on how its AI intensity changed (first-stage F "
            f"under {WEAK_INSTRUMENT}), so the split-sample intervals may be far too narrow."
        )
    if weak & {"shift_share", "iv"}:
        found.append(
            f"The instrument is weak (F under {WEAK_INSTRUMENT}). Read its Anderson-Rubin set, not its estimate."
        )
    events = table[table.model == "callaway_santanna"]
    if len(events) and not analysis.facts["adoption"]["never"]:
        found.append(
            "There are no untreated firms. The last cohort stands in for them, and the years after it adopts go."
        )
    if len(events) and events.clusters.min() < FEW_CLUSTERS:
        found.append(
            f"The event studies have only {events.clusters.min()} clusters, so their intervals may be too narrow."
        )
    leads = [row for row in analysis.leads if row["model"] == "callaway_santanna" and row["outcome"] in study.outcomes]
    if failing := [row["outcome"] for row in leads if row["p"] < 1 - analysis.level]:
        found.append(
            f"Adopters' {' and '.join(failing)} already differed in trend before adoption (joint test of the leads)."
        )
    return found
