"""Inference for a shift-share instrument, which takes the shifts as random: firms with like shares share their luck."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg, sparse

from laborlens.causal.score_tests import Scores
from laborlens.causal.study import Unidentified


@dataclass(frozen=True)
class Exposed:
    """Outcome, regressor and instrument after the controls and effects, and each row's shares of the shocks."""

    outcome: np.ndarray
    regressor: np.ndarray
    instrument: np.ndarray
    weights: np.ndarray
    shares: sparse.csr_array

    def by_shock(self, values: np.ndarray | float) -> np.ndarray:
        return self.shares.T @ (self.weights * values)

    def scores(self, shocks: np.ndarray, clusters: np.ndarray) -> Scores:
        """`shocks` is the part of the shifts that the controls do not explain."""
        sums = [np.bincount(clusters, shocks * self.by_shock(values)) for values in (self.outcome, self.regressor)]
        outcome, regressor = ((self.weights * self.instrument) @ values for values in (self.outcome, self.regressor))
        return Scores(outcome, regressor, sums[0], sums[1])


def akm_shocks(data: Exposed) -> np.ndarray:
    """Adão, Kolesár and Morales recover them by regressing the instrument on the shares."""
    gram = (data.shares.T @ (data.shares * data.weights[:, None])).toarray()
    used = np.flatnonzero(np.diag(gram) > 0)
    scale = np.sqrt(np.diag(gram)[used])
    try:
        factor = linalg.cho_factor(gram[np.ix_(used, used)] / np.outer(scale, scale))
    except linalg.LinAlgError:
        factor = np.zeros((1, 1)), False
    if np.diag(factor[0]).min() < 1e-6:
        raise Unidentified("the firms' shares do not tell all occupations apart")
    shocks = np.zeros(len(gram))
    shocks[used] = linalg.cho_solve(factor, data.by_shock(data.instrument)[used] / scale) / scale
    return shocks


def shock_level(data: Exposed, shocks: np.ndarray, clusters: np.ndarray) -> Scores:
    """Borusyak, Hull and Jaravel's regression across shocks. It is the firms' own if all firms have the same shifts."""
    by_firm = data.scores(shocks, clusters)
    return Scores(by_firm.by_outcome.sum(), by_firm.by_regressor.sum(), by_firm.by_outcome, by_firm.by_regressor)


def effective_shocks(exposure: np.ndarray) -> float:
    return float(exposure.sum() ** 2 / (exposure @ exposure))


def rotemberg(data: Exposed, shifts: np.ndarray, groups: np.ndarray) -> pd.DataFrame:
    """Each group of shocks' weight in the estimate, and the estimate that it alone would give."""
    sums = pd.DataFrame({"x": shifts * data.by_shock(data.regressor), "y": shifts * data.by_shock(data.outcome)})
    sums = sums.groupby(groups).sum()
    return pd.DataFrame({"weight": sums.x / sums.x.sum(), "estimate": sums.y / sums.x})
