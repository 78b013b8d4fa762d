"""The one interface of all career models."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Distribution:
    # A row for each record and a column for each occupation. Rows sum to one.
    probabilities: np.ndarray
    # Of a model that writes titles: the probability that it writes a valid one, before normalising,
    # and the most that pruning may have misplaced, as a share of that.
    valid_mass: np.ndarray | float = np.nan
    skipped_mass: np.ndarray | float = np.nan


class Predictor(ABC):
    """Each of the ascending `rows` is predicted from its own covariates and its career's earlier records."""

    @abstractmethod
    def distribution(self, histories: pd.DataFrame, rows: np.ndarray) -> Distribution: ...

    @abstractmethod
    def embed(self, histories: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
        """The vector from which each row is predicted."""

    def observed(self, histories: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
        """The log-probability of each row's own occupation."""
        probabilities = self.distribution(histories, rows).probabilities
        return np.log(probabilities[np.arange(len(rows)), histories.label.to_numpy()[rows]])


def perplexity(log_probabilities: np.ndarray, weights: np.ndarray) -> float:
    return float(np.exp(-np.average(log_probabilities, weights=weights)))
