"""The whole method: measure, estimate, forecast, warn, report."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from laborlens.recipes import foresee, measure, semantics
from laborlens.recipes.causal import pipeline_bootstrap, postings, presentation, replicates
from laborlens.recipes.ingest import Plan
from laborlens.recipes.settings import PipelineSettings
from laborlens.runtime import storage
from laborlens.runtime.output import Output
from laborlens.runtime.stage import Stage, Summary
from laborlens.runtime.workspace import Workspace

if TYPE_CHECKING:
    from laborlens.runtime.run import Run

_REPORTED = {
    "index": "index",
    "effects": "tables",
    "forecasts": "forecast",
    "warnings": "warnings",
    "risers": "warnings",
}


def run_pipeline(run: "Run", settings: PipelineSettings, extra: Callable[[Plan], Plan] = lambda stages: {}) -> None:
    """`extra` adds stages for the report to show."""
    stages = analysis(settings)
    bootstrap = pipeline_bootstrap.plan(settings, stages)
    closing = {"tables": presentation.stage(stages["effects"], bootstrap.trials, bootstrap.redrawn)} | extra(stages)
    replicates.run_all(run, [*stages.values(), *bootstrap.shared], bootstrap.trials, settings.bootstrap)
    run.execute([*closing.values(), Stage("report", 2, write_report, stages | closing)])


def analysis(settings: PipelineSettings) -> Plan:
    stages = measure.plan(settings)
    least, forecast, seed = settings.min_postings, settings.forecast, settings.seed

    def after(*names: str, **arguments: object) -> dict[str, object]:
        return {name: stages[name] for name in names} | arguments

    stages |= postings.plan(settings, stages)

    scored = after("census", "score", "index")
    surveying = after("dedupe", frontier_score=settings.indicators.frontier_score, seed=seed)
    stages["frontier"] = Stage("frontier", 1, semantics.survey_frontier, scored | surveying)
    measuring = after("frontier", min_postings=least.forecast, settings=settings.indicators)
    timing = {"horizons": forecast.horizons, "backtests": forecast.backtests}
    stages["indicators"] = Stage("indicators", 1, semantics.compute_indicators, scored | measuring | timing)

    forecasting = after("index", "indicators", settings=forecast, seed=seed)
    stages["forecast"] = Stage("forecast", 1, foresee.make_forecasts, forecasting)
    warning = after("index", "effects", "forecast", settings=settings.warnings)
    stages["warnings"] = Stage("warnings", 1, foresee.issue_warnings, warning)
    return stages


def write_report(work: Workspace, **outputs: Output) -> Summary:
    from laborlens.report.page import render

    manifests = {name: output.manifest for name, output in outputs.items()}
    tables = {table: outputs[stage].frame(table) for table, stage in _REPORTED.items()}
    for name, content in render(manifests, tables).items():
        storage.write_bytes(work.results / name, content)
    return Summary("report.html")
