"""Settings of the indicators, the forecast and the warnings."""

from collections.abc import Sequence

from pydantic import Field

from laborlens.runtime.settings import Settings


class IndicatorSettings(Settings):
    frontier_score: float = Field(8.0, gt=0, le=10, description="postings with this score or more are the frontier")
    min_frontier: int = Field(10, ge=1, description="other firms' frontier postings that a sector-year needs")
    components: int = Field(64, ge=1, description="principal components in the distance to the frontier")


class TftSettings(Settings):
    history: int = Field(5, ge=2, description="years that the network looks back")
    hidden_size: int = Field(16, ge=4, multiple_of=4, description="width of the network")
    epochs: int = Field(40, ge=1, description="at most; it stops when validation firms stop improving")
    batch_size: int = Field(128, ge=1, description="windows in one update")
    learning_rate: float = Field(0.01, gt=0, description="of Adam")


class ForecastSettings(Settings):
    horizons: int = Field(3, ge=1, le=10, description="years ahead")
    backtests: int = Field(1, ge=0, description="earlier origins to forecast from, to see how forecasts fare")
    level: float = Field(0.9, gt=0.5, lt=1, description="of the forecasts' intervals")
    half_life: float = Field(1.0, gt=0, description="years in which a past error loses half its weight")
    tft: TftSettings = TftSettings()

    def origins(self, years: Sequence[int]) -> list[int]:
        """The latest whole year, after the earlier ones whose every horizon can be checked."""
        checkable = [year for year in years[1:] if year + self.horizons <= years[-1]]
        return [*checkable[max(0, len(checkable) - self.backtests) :], years[-1]]


class WarningSettings(Settings):
    points: float = Field(2.0, ge=0, description="fall of the routine share, in percentage points, to warn of")
