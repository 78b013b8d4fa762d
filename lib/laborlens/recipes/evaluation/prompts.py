"""Calibrating the teacher's prompt. Each version's stage stays in the run folder, and is its record."""

from typing import TYPE_CHECKING

import pandas as pd

from laborlens.aife import rubric
from laborlens.aife.settings import Thresholds
from laborlens.recipes import labelled, teach, vetting
from laborlens.recipes.settings import EvaluateSettings
from laborlens.runtime import storage
from laborlens.runtime.errors import UserError
from laborlens.runtime.output import Output
from laborlens.runtime.stage import Stage, Summary
from laborlens.runtime.workspace import Workspace

if TYPE_CHECKING:
    from laborlens.runtime.run import Run


def run_step(run: "Run", settings: EvaluateSettings) -> None:
    if settings.freeze:
        _freeze(run, settings)
    else:
        gold = labelled.find(settings.gold, "gold")
        teach.guard_test(settings, gold)
        run.execute([vetting.stage(gold, settings.teacher, rubric.find(settings.rubric, settings.out))])
    if not run.dry:
        run.execute([Stage("prompts", 1, list_versions, {"versions": _versions(run), "least": settings.thresholds})])


def list_versions(work: Workspace, versions: list[Output], least: Thresholds) -> Summary:
    rows: list[dict] = []
    for number, version in enumerate(versions, 1):
        storage.copy(version.folder / "rubric.md", work.results / "prompts" / f"{number}.md")
        rows.append(version.facts | {"version": number, "fails": "; ".join(vetting.failures(version.facts, least))})
    work.write(prompts=pd.DataFrame(rows))
    work.publish("prompts")
    notes = [f"{row['version']}: {'fails on ' + row['fails'] if row['fails'] else 'passes'}" for row in rows[-5:]]
    notes.append("Copy one from results/prompts, edit it and give it as rubric=FILE. Keep one for good with freeze=N.")
    return Summary(f"{len(rows)} version{'s' * (len(rows) > 1)} so far", notes=notes)


def _versions(run: "Run") -> list[Output]:
    stages = (Output(folder) for folder in (run.folder.path / "stages").glob(f"{vetting.NAME}-*"))
    return sorted(filter(Output.is_finished, stages), key=lambda version: version.facts["made"])


def _freeze(run: "Run", settings: EvaluateSettings) -> None:
    versions, number = _versions(run), settings.freeze
    assert number
    if number > len(versions):
        raise UserError(f"freeze={number} names no version: out={settings.out} has {len(versions)}.")
    if failed := vetting.failures(versions[number - 1].facts, settings.thresholds):
        raise UserError(f"Version {number} fails on the gold set, and is not frozen: {'; '.join(failed)}.")
    chosen = versions[number - 1].folder / "rubric.md"
    rubric.find(str(chosen), settings.out)  # refuses if another is frozen
    if not run.dry:
        storage.copy(chosen, frozen := run.folder.path / rubric.FROZEN)
        run.terminal.stage("frozen", f"version {number}, as {frozen}. Every job with this out= now uses it.")
