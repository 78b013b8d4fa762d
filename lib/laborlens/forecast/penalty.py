"""The causal-consistency penalty: a forecast should not imply a change in hiring far beyond any that was seen."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch


@dataclass(frozen=True)
class Envelope:
    effect: float
    # For each horizon.
    low: torch.Tensor
    high: torch.Tensor

    @classmethod
    def of(cls, effect: Mapping[str, float], changes: np.ndarray) -> "Envelope":
        """The ends of the effect's interval times the 1st and 99th percentiles of the training changes, and zero."""
        extremes = pd.DataFrame(changes).quantile([0.01, 0.99]).fillna(0).to_numpy()
        corners = torch.tensor(np.vstack([effect["low"] * extremes, effect["high"] * extremes, 0 * extremes])).float()
        return cls(effect["estimate"], corners.amin(0), corners.amax(0))

    def excess(self, changes: torch.Tensor) -> torch.Tensor:
        """For each forecast, the square of how far outside it lies, in widths of the envelope."""
        implied, width = self.effect * changes, self.high - self.low
        outside = (self.low - implied).relu() + (implied - self.high).relu()
        return (outside / torch.where(width > 0, width, torch.inf)) ** 2
