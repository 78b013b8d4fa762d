"""Firms whose AI intensity drifts, and whose hiring follows it a year later by a known amount."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr

from laborlens.simulation.settings import EconomySettings

LAST_YEAR = 2024
TOP_SCORE = 9
FIELDS = 24
SECTORS = ("Finance", "Health", "Manufacturing", "Retail")

_PERSISTENCE, _YEARLY_SHOCK = 0.8, 0.8
# Each field's score walks at random, and a firm hires in two or three. That is what the instrument feeds on.
_FIELD_SHOCK, _SPECIALISATION = 0.45, 0.06
_POSTING_NOISE = 1.5
# A posting that happens to score high is also less likely to be routine. This is what biases a regression
# of one on the other, and what the split sample must see through.
_NOISE_CORRELATION = 0.5
_SILENT_YEARS = 0.06
_LEAD_YEARS = 3


@dataclass(frozen=True)
class Economy:
    # firm, year, sector, field, aife, task, hints (whether it talks of AI that is no part of the job)
    postings: pd.DataFrame
    # firm, year, aife: the mean score that endless postings would have, from the year before the first
    intensity: pd.DataFrame


def planted_effects(settings: EconomySettings) -> dict[str, float]:
    """What routine work loses, complex and creative work gain in equal parts."""
    return {"routine": settings.effect, "complex": -settings.effect / 2, "creative": -settings.effect / 2}


def simulate(settings: EconomySettings, seed: int) -> Economy:
    rng = np.random.default_rng(seed)
    sector = rng.integers(len(SECTORS), size=settings.firms)
    drift = _drift(rng, settings)  # with one year before the first
    latent = rng.normal(2.6, 1.0, (settings.firms, 1)) + np.linspace(0, 1.5, settings.years + 1) + drift
    mix = rng.dirichlet(np.full(FIELDS, _SPECIALISATION), settings.firms)
    shocks = rng.normal(0, _FIELD_SHOCK, (FIELDS, settings.years + 1)).cumsum(axis=1)
    expected = np.einsum("fo,fot->ft", mix, _expected_score(latent[:, None] + shocks))
    shape = (settings.firms, settings.years)

    # Within these ranges no share leaves [0, 1], so the effect is exactly linear.
    effects, lagged = planted_effects(settings), expected[:, :-1] - TOP_SCORE / 2
    trend = rng.uniform(-0.03, 0.03, (len(SECTORS), settings.years)) - np.linspace(0, 0.05, settings.years)
    routine = rng.uniform(0.34, 0.46, (settings.firms, 1)) + trend[sector] + effects["routine"] * lagged
    confounded = settings.confounding * np.tanh(drift[:, :-1])
    routine += confounded
    creative = rng.uniform(0.13, 0.23, (settings.firms, 1)) + effects["creative"] * lagged - confounded / 2

    counts = rng.poisson(settings.postings, shape) * (rng.random(shape) > _SILENT_YEARS)
    firm, period = np.divmod(np.repeat(np.arange(counts.size), counts.ravel()), settings.years)
    field = (rng.random((len(firm), 1)) > mix.cumsum(axis=1)[firm, :-1]).sum(axis=1)
    noise, other = rng.normal(size=(2, len(firm)))
    rank = ndtr(_NOISE_CORRELATION * noise + np.sqrt(1 - _NOISE_CORRELATION**2) * other)
    years = np.arange(LAST_YEAR - settings.years + 1, LAST_YEAR + 1)
    postings = {
        "firm": firm,
        "year": years[period],
        "sector": np.array(SECTORS)[sector[firm]],
        "field": field,
        "aife": np.rint(latent[firm, period + 1] + shocks[field, period + 1] + _POSTING_NOISE * noise).clip(
            0, TOP_SCORE
        ),
        "task": np.select(
            [rank < routine[firm, period], rank > 1 - creative[firm, period]], ["routine", "creative"], "complex"
        ),
    }
    postings["hints"] = _hints(drift, firm, period, settings.lead, np.random.default_rng([seed, 2]))
    cells = pd.MultiIndex.from_product([range(settings.firms), [years[0] - 1, *years]], names=["firm", "year"])
    return Economy(pd.DataFrame(postings), pd.DataFrame({"aife": expected.ravel()}, cells).reset_index())


def _drift(rng: np.random.Generator, settings: EconomySettings) -> np.ndarray:
    drift = [rng.normal(0, _YEARLY_SHOCK / np.sqrt(1 - _PERSISTENCE**2), settings.firms)]
    for _ in range(settings.years):
        drift.append(_PERSISTENCE * drift[-1] + rng.normal(0, _YEARLY_SHOCK, settings.firms))
    return np.stack(drift, axis=1)


def _hints(
    drift: np.ndarray, firm: np.ndarray, period: np.ndarray, lead: float, rng: np.random.Generator
) -> np.ndarray:
    """Likelier if shocks are about to raise the firm's intensity, which its scores so far cannot foretell."""
    shocks = (drift[:, 2:] - _PERSISTENCE * drift[:, 1:-1]) / _YEARLY_SHOCK
    shocks = np.hstack([shocks, rng.normal(size=(len(drift), _LEAD_YEARS))])
    coming = sum(shocks[firm, period + ahead] for ahead in range(_LEAD_YEARS)) / np.sqrt(_LEAD_YEARS)
    return lead * coming + rng.normal(size=len(firm)) > 0.5


def _expected_score(latent: np.ndarray) -> np.ndarray:
    """The mean of a rounded and clipped score is the sum of its chances of passing each step."""
    steps = np.arange(TOP_SCORE) + 0.5
    return ndtr((latent[..., None] - steps) / _POSTING_NOISE).sum(axis=-1)
