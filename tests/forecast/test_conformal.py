import math

import numpy as np
import pandas as pd
import pytest

from laborlens.forecast import conformal


@pytest.mark.parametrize(("n", "expected"), [(0, math.inf), (5, math.inf), (9, 9), (19, 18), (99, 90), (999, 900)])
def test_equal_weights_give_the_usual_rank(n, expected):
    scores = np.random.default_rng(0).permutation(np.arange(1.0, n + 1))
    assert conformal.quantile(scores, np.ones(n), 0.9) == expected


def test_old_errors_count_for_less_and_weights_are_not_rescaled():
    scores = np.array([1.0] * 40 + [5.0] * 40)
    assert conformal.quantile(scores, conformal.decay(np.repeat([0, 5], 40), 1), 0.9) == 1
    assert conformal.quantile(scores, conformal.decay(np.repeat([5, 0], 40), 1), 0.9) == 5
    assert conformal.quantile(scores, conformal.decay(np.full(80, 5), 1), 0.9) == math.inf


def test_it_reproduces_the_reference_on_the_penn_world_table(real_data):
    table = pd.read_csv(real_data / "econ/panels/pwt1001.csv").query("year >= 1990")
    income = np.log(table.rgdpna / table["pop"]).set_axis(pd.MultiIndex.from_frame(table[["isocode", "year"]]))
    y = income.unstack().dropna()

    def errors(target, h):
        return (y[target] - y[target - h] - h * (y[target - h] - y[target - h - 3]) / 3).abs().to_numpy()

    for row in pd.read_csv(real_data / "econ/panels/ref_pwt_weighted_conformal.csv").itertuples():
        scores = np.concatenate([errors(row.origin - age, row.h) for age in range(4)])
        weights = conformal.decay(np.repeat(range(4), len(y)), half_life=1)
        assert conformal.quantile(scores, weights, 0.9) == pytest.approx(row.half_width, abs=1e-9)
