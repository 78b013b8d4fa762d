"""The whole method: measure, estimate, forecast, warn, report."""

from collections.abc import Callable

from laborlens.recipes import effects, foresee, measure, semantics
from laborlens.recipes.ingest import Plan
from laborlens.recipes.settings import PipelineSettings
from laborlens.runtime import storage
from laborlens.runtime.output import Output
from laborlens.runtime.stage import Stage, Summary
from laborlens.runtime.workspace import Workspace

_REPORTED = {
    "index": "index",
    "effects": "effects",
    "forecasts": "forecast",
    "warnings": "warnings",
    "risers": "warnings",
}


def plan(settings: PipelineSettings) -> Plan:
    stages = analysis(settings)
    return stages | report(stages)


def analysis(settings: PipelineSettings) -> Plan:
    stages = measure.plan(settings)
    least, forecast = settings.min_postings, settings.forecast

    def add(name: str, version: int, compute: Callable[..., Summary], upstream: str, **arguments: object) -> None:
        stages[name] = Stage(name, version, compute, {each: stages[each] for each in upstream.split()} | arguments)

    add(
        "effects",
        1,
        effects.estimate_effects,
        "index census student",
        min_postings=least.effects,
        settings=settings.effects,
    )
    add(
        "frontier",
        1,
        semantics.survey_frontier,
        "dedupe census score index",
        frontier_score=settings.indicators.frontier_score,
        seed=settings.seed,
    )
    add(
        "indicators",
        1,
        semantics.compute_indicators,
        "census score index frontier",
        horizons=forecast.horizons,
        backtests=forecast.backtests,
        min_postings=least.forecast,
        settings=settings.indicators,
    )
    add("forecast", 1, foresee.make_forecasts, "index indicators", settings=forecast, seed=settings.seed)
    add("warnings", 1, foresee.issue_warnings, "index effects forecast", settings=settings.warnings)
    return stages


def report(stages: Plan) -> Plan:
    return {"report": Stage("report", 1, write_report, dict(stages))}


def write_report(work: Workspace, **outputs: Output) -> Summary:
    from laborlens.report.page import render

    manifests = {name: output.manifest for name, output in outputs.items()}
    tables = {table: outputs[stage].frame(table) for table, stage in _REPORTED.items()}
    for name, content in render(manifests, tables).items():
        storage.write_bytes(work.results / name, content)
    return Summary("report.html")
