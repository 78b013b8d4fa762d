"""Each job's settings, composed of those of the subjects that it uses."""

from typing import Self

from pydantic import model_validator

from laborlens.aife.settings import ScoringSettings, StudentSettings, TeacherSettings
from laborlens.causal.settings import EffectSettings
from laborlens.forecast.settings import ForecastSettings, IndicatorSettings, WarningSettings
from laborlens.postings.settings import ColumnSettings, DedupeSettings, EmployerSettings
from laborlens.runtime.settings import Device, JobSettings, Settings, setting
from laborlens.runtime.tables.settings import ReadSettings
from laborlens.simulation.settings import EconomySettings
from laborlens.training.settings import Precision


class MinPostings(Settings):
    effects: int = setting(5, "in a firm-year that enters the regressions", ge=2)
    forecast: int = setting(3, "in a firm-year that is a forecast's origin, history or target", ge=1)


class IngestSettings(JobSettings):
    input: str | list[str] = setting(..., "postings: a file, folder, glob or URL, or [a,list]", min_length=1)
    columns: ColumnSettings = ColumnSettings()
    read: ReadSettings = ReadSettings()
    employers: EmployerSettings = EmployerSettings()
    dedupe: DedupeSettings = DedupeSettings()
    teacher: TeacherSettings = TeacherSettings()

    @model_validator(mode="after")
    def _has_teacher_for_names(self) -> Self:
        if self.employers.match == "teacher" and not self.teacher.url:
            raise ValueError("employers.match=teacher needs teacher.url=URL and teacher.model=NAME.")
        return self


class MeasureSettings(IngestSettings):
    gold: str | None = setting(None, "trusted labels (text, aife, task) to calibrate the scores on")
    device: Device = setting("gpu", "gpu or cpu; by default gpu where there is one")
    precision: Precision = setting("bf16", "bf16 or fp32, in training and scoring")
    whole_years: tuple[int, int] | None = setting(None, "[first,last] whole year; by default found from the dates")
    min_postings: MinPostings = MinPostings()
    student: StudentSettings = StudentSettings()
    scoring: ScoringSettings = ScoringSettings()


class PipelineSettings(MeasureSettings):
    effects: EffectSettings = EffectSettings()
    indicators: IndicatorSettings = IndicatorSettings()
    forecast: ForecastSettings = ForecastSettings()
    warnings: WarningSettings = WarningSettings()


class DemoSettings(PipelineSettings):
    out: str = setting("runs/demo", "run folder, or an object-store URL", min_length=1)
    input: None = setting(None, "the demo makes its own")  # type: ignore[assignment]
    economy: EconomySettings = EconomySettings()
