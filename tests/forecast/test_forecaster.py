import numpy as np
import pandas as pd
import pytest

from laborlens.forecast import forecaster, warnings, windows
from laborlens.forecast.settings import ForecastSettings, TftSettings

SETTINGS = ForecastSettings(tft=TftSettings(epochs=8))


def panel(firms, seed=0):
    """Noisy scores about each firm's own level, with gaps, and a velocity that tells next year's step."""
    rng = np.random.default_rng(seed)
    steps = rng.normal(0, 0.4, (firms, 10))
    level = rng.uniform(4, 6, (firms, 1)) + np.cumsum(steps, axis=1) - steps
    cells = pd.MultiIndex.from_product([[f"F{n}" for n in range(firms)], range(2015, 2025)], names=["firm_id", "year"])
    columns = {"aife": (level + rng.normal(0, 0.2, level.shape)).clip(0, 10).ravel(), "velocity": steps.ravel()}
    table = (
        pd.DataFrame(columns, cells).reset_index().assign(postings=8, own_move=np.nan, dispersion=0.3, distance=np.nan)
    )
    return table.assign(sector=rng.choice(["a", "b"], len(table)), country=None)[rng.random(len(table)) > 0.1]


def test_forecasts_use_the_indicators_and_their_intervals_hold_out_of_time():
    data = panel(900)
    made = forecaster.forecast(data, 2021, SETTINGS, seed=0)
    card = forecaster.scorecard(forecaster.with_actuals(made.table, data))

    assert made.table.groupby("horizon").firm_id.agg(set).tolist() == [set(data.firm_id[data.year == 2021])] * 3
    assert card.mae[0] < 0.7 * card.mae_no_change[0]
    assert card.coverage.between(0.85, 0.95).all()
    assert card.width.is_monotonic_increasing


def test_nothing_after_the_origin_bears_on_a_forecast():
    data, other = panel(120), panel(150, seed=1).assign(sector="c")
    scrambled = pd.concat([data[data.year <= 2021], other[other.year > 2021]])

    ours, theirs = (forecaster.forecast(each, 2021, SETTINGS, seed=0).table for each in (data, scrambled))
    assert len(ours) > 300 and ours.equals(theirs)


def test_a_horizon_that_the_data_cannot_support_is_refused_with_the_reason():
    made = forecaster.forecast(panel(400), 2016, SETTINGS, seed=0)

    assert set(made.table.horizon) == {1}
    assert "too few pairs of a firm's years 2 apart by 2016: 0 for train" in made.horizons[1]["refused"]
    assert forecaster.forecast(panel(5), 2024, SETTINGS, seed=0).table.empty


def test_too_few_errors_give_the_whole_scale():
    made = forecaster.forecast(panel(100), 2024, SETTINGS.model_copy(update={"level": 0.999}), seed=0)
    assert made.horizons[0]["unbounded"] and (made.table.low == 0).all() and (made.table.high == 10).all()


def test_a_window_keeps_gaps_as_gaps():
    data = panel(1).head(1)
    data = pd.concat([data.assign(year=year, aife=score) for year, score in {2018: 1.0, 2020: 4.0, 2021: 6.0}.items()])
    built = windows.build(data, 2021, years=4, horizons=2, seed=0)

    assert built.history[-1, :, windows.FEATURES.index("observed")].tolist() == [1, 0, 1, 1]
    assert built.history[-1, :, windows.FEATURES.index("gap")].tolist() == [-5, 0, -2, 0]
    np.testing.assert_array_equal(built.changes, [[np.nan, 3], [2, np.nan], [np.nan, np.nan]])


def test_origins():
    assert forecaster.origins(range(2015, 2025), horizons=3, backtests=2) == [2020, 2021, 2024]
    assert forecaster.origins(range(2015, 2025), horizons=3, backtests=0) == [2024]
    assert forecaster.origins([2023, 2024], horizons=3, backtests=1) == [2024]


def implied(low, high, effect, routine=0.5):
    row = {
        "origin": 2024,
        "horizon": 2,
        "current": 3.0,
        "forecast": 3.6,
        "low": 3 + low,
        "high": 3 + high,
        "routine": routine,
    }
    ends = dict(zip(("low", "estimate", "high"), effect, strict=True))
    return warnings.implied_changes(pd.DataFrame([row]), ends, points=1.0).iloc[0]


def test_a_negative_effect_swaps_the_ends_and_acts_a_year_later():
    warning = implied(0.2, 1.0, [-0.038] * 3)
    assert (warning.low, warning.high, warning.change) == pytest.approx((-3.8, -0.76, -2.28))
    assert (warning.hiring_year, warning.flag) == (2027, "possible")


def test_a_warning_carries_the_effects_uncertainty_within_what_is_feasible():
    uncertain = [-0.05, -0.04, -0.03]
    assert implied(0.5, 1.0, uncertain)[["low", "high", "flag"]].tolist() == [
        pytest.approx(-5),
        pytest.approx(-1.5),
        "likely",
    ]
    assert implied(-1.0, 1.0, uncertain, routine=0.005)[["low", "high", "flag"]].tolist() == [-0.5, 5, ""]


def test_a_weak_or_null_effect_carries_no_warnings():
    effect = {"low": -0.05, "high": -0.03, "first_stage_f": 50}
    assert warnings.obstacle(effect) is None
    assert "weakly identified" in warnings.obstacle(effect | {"first_stage_f": 4})
    assert "cannot be told from zero" in warnings.obstacle(effect | {"high": 0.01})
