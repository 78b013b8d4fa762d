import numpy as np
import pandas as pd
import pyfixest
import pytest

from laborlens.aife import index
from laborlens.causal import effects, fixed_effects, samples
from laborlens.causal.settings import EffectSettings
from laborlens.runtime.schemas import TASKS
from laborlens.simulation.economy import simulate
from laborlens.simulation.settings import EconomySettings

YEARS = list(range(2016, 2025))
LABELS = dict.fromkeys(TASKS, 100)


def scores(seed=0, **economy):
    postings = simulate(EconomySettings(**economy), seed).postings
    return postings.assign(firm_id=postings.firm.astype(str), country=None, duplicate_group=postings.index.astype(str))


def estimate(postings, labels=LABELS, years=YEARS):
    return effects.estimate(index.build(postings), index.halves(postings, 0), years, 5, labels, EffectSettings())


def split_sample(postings):
    panel = samples.with_sectors(index.build(postings), 30)
    return samples.split_sample(panel, index.halves(postings, 0), YEARS, 5).rows


def test_the_split_sample_finds_the_planted_effect_and_the_papers_model_does_not():
    table = estimate(scores(firms=3000)).table.set_index(["outcome", "model"])
    ours, papers = table.loc["routine", "split_sample"], table.loc["routine", "paper"]

    assert abs(ours.estimate + 0.04) < 2 * ours.se < 0.004
    assert papers.estimate + 0.04 > 3 * papers.se
    assert table.xs("split_sample", level="model").estimate.sum() == pytest.approx(0, abs=1e-8)


def test_intervals_are_honest_when_there_is_no_effect():
    rows = [
        fixed_effects.split_sample(split_sample(scores(seed, firms=100, effect=0)), "routine", 0.95)
        for seed in range(100)
    ]
    table = pd.DataFrame(rows)

    assert ((table.low <= 0) & (table.high >= 0)).mean() >= 0.89
    assert table.se.mean() == pytest.approx(table.estimate.std(), rel=0.2)


def test_the_stacked_estimate_is_the_mean_of_both_directions():
    sample = split_sample(scores())
    directions = [
        pyfixest.feols(f"routine_{own} ~ 1 | firm_id + sector^year | aife_{own}_lag ~ aife_{1 - own}_lag", sample)
        .coef()
        .iloc[0]
        for own in (0, 1)
    ]
    assert fixed_effects.split_sample(sample, "routine", 0.95)["estimate"] == pytest.approx(
        np.mean(directions), abs=1e-6
    )


def test_a_lag_does_not_reach_across_a_gap():
    rows = pd.DataFrame({"firm_id": "a", "year": [2019, 2020, 2022], "aife": [1.0, 2.0, 3.0]})
    assert samples.with_lags(rows, ["aife"], samples.FIRM_YEAR).aife_lag.fillna(-1).tolist() == [-1, 1, -1]


def test_a_class_too_rare_to_measure_is_refused_and_the_others_are_not():
    postings = scores()
    postings.loc[(postings.task == "routine") & (postings.index % 100 > 0), "task"] = "complex"
    found = estimate(postings)

    assert list(found.refused) == ["routine"] and "too rare to measure" in found.refused["routine"]
    assert set(found.table.outcome) == {"complex", "creative"}
    assert "the student saw 3 labelled" in estimate(scores(), LABELS | {"creative": 3}).refused["creative"]


def test_thin_data_get_a_reason():
    assert "only 12 firms" in estimate(scores(firms=12)).refused["routine"]
    assert "only 0 firms" in estimate(scores(), years=[2020]).refused["routine"]
    assert "AI intensity changes in only 0 firms" in estimate(scores().assign(aife=2.0)).refused["routine"]


def test_without_sectors_there_are_year_effects_and_part_years_are_counted():
    found = estimate(scores().assign(sector=pd.Series(dtype="str")), years=YEARS[:-1])

    assert not found.by_sector and estimate(scores()).by_sector
    assert found.ledgers[0].dropped["part year"] > 200
    assert found.ledgers[0].rows_out == found.table.n[0]


@pytest.mark.parametrize(("firms", "outcomes"), [(4, set()), (12, {"complex"})])
def test_a_share_that_changes_in_few_firms_gets_a_caution_or_no_estimate(firms, outcomes):
    postings = scores()
    postings.loc[(postings.firm >= firms) | (postings.index % 5 > 0), "task"] = "complex"
    found = estimate(postings)

    assert set(found.table.outcome) == outcomes
    assert f"complex share changes in only {firms} firms" in (found.cautions or [found.refused["complex"]])[0]
