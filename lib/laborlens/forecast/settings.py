"""Settings of the indicators, the forecast and the warnings."""

from laborlens.runtime.settings import Settings, setting


class IndicatorSettings(Settings):
    frontier_score: float = setting(8.0, "postings with this score or more are the frontier", gt=0, le=10)
    min_frontier: int = setting(10, "other firms' frontier postings that a sector-year needs", ge=1)
    components: int = setting(64, "principal components in the distance to the frontier", ge=1)


class TftSettings(Settings):
    history: int = setting(5, "years that the network looks back", ge=2)
    hidden_size: int = setting(16, "width of the network", ge=4, multiple_of=4)
    epochs: int = setting(40, "at most; it stops when validation firms stop improving", ge=1)
    batch_size: int = setting(128, "windows in one update", ge=1)
    learning_rate: float = setting(0.01, "of Adam", gt=0)


class ForecastSettings(Settings):
    horizons: int = setting(3, "years ahead", ge=1, le=10)
    backtests: int = setting(1, "earlier origins to forecast from, to see how forecasts fare", ge=0)
    level: float = setting(0.9, "of the forecasts' intervals", gt=0.5, lt=1)
    half_life: float = setting(1.0, "years in which a past error loses half its weight", gt=0)
    tft: TftSettings = TftSettings()


class WarningSettings(Settings):
    points: float = setting(2.0, "fall of the routine share, in percentage points, to warn of", ge=0)
