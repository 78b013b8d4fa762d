import numpy as np
import pandas as pd
import pyfixest
import pytest
from series import as_series, walks

from laborlens.forecast import granger, scorecard


def test_errors_are_paired_and_clustered_by_firm():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"firm_id": np.arange(120) // 2, "origin": [2020, 2021] * 60, "horizon": 1, "actual": 0.0})
    misses = {name: rng.normal(size=60).repeat(2) + rng.normal(size=120) for name in ("published", "no_change", "ar2")}
    table = pd.concat(rows.assign(model=name, forecast=own) for name, own in misses.items())

    [found] = scorecard.errors(table).query("model == 'published' and versus == 'ar2' and origin.isna()").itertuples()
    rows["gap"] = abs(misses["published"]) - abs(misses["ar2"])
    known = pyfixest.feols("gap ~ 1", rows, vcov={"CRV1": "firm_id"})
    assert [found.difference, found.low, found.high] == pytest.approx([known.coef().item(), *known.confint().iloc[0]])
    assert found.rmse == pytest.approx(np.sqrt(np.mean(misses["published"] ** 2)))


def test_coverage_by_group_pools_the_small_sectors():
    rows = pd.DataFrame({"sector": ["a"] * 40 + ["b", "c"], "actual": [1.5] * 10 + [0] * 30 + [9, 0]})
    rows = rows.assign(model="published", horizon=1, native_low=-1, native_high=1, low=-2, high=2)

    found = scorecard.coverage(rows, ["sector"]).set_index("group")
    assert found.loc["a", ["native_coverage", "coverage", "native_width", "width", "n"]].tolist() == [0.75, 1, 2, 4, 40]
    assert found.coverage["(other)"] == 0.5 and found.n["all"] == 42


def test_grangers_test_agrees_with_a_clustered_regression():
    series = as_series(data := walks(300))
    found = granger.tests(series, 2).set_index(["indicator", "horizon"])

    later, earlier = (series.lookup("value", data.firm_id, data.year + apart) for apart in (2, -1))
    rows = data.assign(change=later - data.value, before=earlier).dropna()
    known = pyfixest.feols("change ~ velocity + value + before | year", rows, vcov={"CRV1": "firm_id"})
    assert found.coefficient["velocity", 2] == pytest.approx(known.coef()["velocity"] * rows.velocity.std())
    assert found.se["velocity", 2] == pytest.approx(known.se()["velocity"] * rows.velocity.std(), rel=0.01)
    assert found.p["velocity", 1] < 1e-9 and found.p["idle", 1] > 0.01 and found.r2_gain["velocity", 1] > 0.5
