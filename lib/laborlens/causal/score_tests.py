"""Intervals for one coefficient. Those that impose the null hold with a weak instrument, or with few clusters."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
from scipy import stats

_DRAWS = 9999


@dataclass(frozen=True)
class Scores:
    """The estimate is `outcome / regressor`, two sums of products with the instrument.

    At a coefficient b, each independent cluster's score is `by_outcome - b * by_regressor`.
    """

    outcome: float
    regressor: float
    by_outcome: np.ndarray
    by_regressor: np.ndarray

    @property
    def estimate(self) -> float:
        return self.outcome / self.regressor

    @property
    def se(self) -> float:
        return float(np.linalg.norm(self.by_outcome - self.estimate * self.by_regressor)) / abs(self.regressor)


def wald(estimate: float, se: float, level: float, freedom: float = np.inf) -> dict[str, float]:
    reach = stats.t.ppf((1 + level) / 2, freedom) * se
    p = 2 * stats.t.sf(abs(estimate / se), freedom) if se > 0 else np.nan
    return {"estimate": estimate, "se": se, "low": estimate - reach, "high": estimate + reach, "p": p}


def anderson_rubin(scores: Scores, level: float) -> dict[str, float]:
    """All coefficients that the score test does not reject. With exposure-robust scores this is AKM0.

    With a weak instrument the set is unbounded, and may leave out a gap.
    """
    critical, y, x = stats.chi2.ppf(level, 1), scores.by_outcome, scores.by_regressor
    a = scores.regressor**2 - critical * x @ x
    b = scores.outcome * scores.regressor - critical * x @ y
    c = scores.outcome**2 - critical * y @ y
    found = {"low": -np.inf, "high": np.inf, "p": stats.chi2.sf(scores.outcome**2 / (y @ y), 1)}
    if (discriminant := b**2 - a * c) >= 0:
        ends = sorted((b + sign * np.sqrt(discriminant)) / a for sign in (-1, 1))
        found |= dict(zip(("low", "high") if a > 0 else ("gap_low", "gap_high"), ends, strict=True))
    return found


def wild(scores: Scores, level: float) -> dict[str, float]:
    """The score test with its clusters' signs flipped at random. Under six clusters it can reject nothing at 5%."""
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (_DRAWS, len(scores.by_outcome)))
    y, x = signs @ scores.by_outcome, signs @ scores.by_regressor

    def p(coefficient: float) -> float:
        observed = abs(scores.outcome - coefficient * scores.regressor)
        return (1 + np.sum(np.abs(y - coefficient * x) >= observed * (1 - 1e-9))) / (1 + _DRAWS)

    def end(direction: int) -> float:
        grid = scores.estimate + direction * scores.se * np.geomspace(0.01, 10_000, 20_000)
        first_rejected = bisect_left(grid, True, key=lambda coefficient: p(coefficient) <= 1 - level)
        return direction * np.inf if p(grid[-1]) > 1 - level else grid[first_rejected]

    return {"low": end(-1), "high": end(1), "p": p(0)}


def simultaneous(covariance: np.ndarray, level: float) -> float:
    """The level for each coefficient's interval at which all of them hold at once (sup-t)."""
    spread = np.sqrt(np.diag(covariance))
    correlation = covariance / np.outer(spread, spread)
    draws = np.random.default_rng(0).multivariate_normal(0 * spread, correlation, 20_000, check_valid="ignore")
    return max(level, 1 - 2 * stats.norm.sf(np.quantile(np.abs(draws).max(axis=1), level)))


def joint(estimates: np.ndarray, covariance: np.ndarray, clusters: int) -> dict[str, float]:
    """Wald's test that all are zero, against Hotelling's distribution for so many clusters."""
    statistic = estimates @ np.linalg.pinv(covariance, hermitian=True, rtol=1e-10) @ estimates
    tested = int(np.linalg.matrix_rank(covariance, hermitian=True, rtol=1e-10))
    f = statistic * (clusters - tested) / (tested * (clusters - 1))
    return {"chi2": statistic, "df": tested, "p": stats.f.sf(f, tested, clusters - tested)}
