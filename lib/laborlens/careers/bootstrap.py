"""Statistics of records, each as its value and its values over resamples of people."""

import numpy as np
import pandas as pd

REPLICATES = 200


class Bootstrap:
    """Every statistic is an array: the sample's own value, then one for each resample.

    All statistics share the resamples, so the difference of two is paired.
    """

    def __init__(self, histories: pd.DataFrame, seed: int) -> None:
        self._person, people = pd.factorize(histories.person)
        self._weight = histories.weight.to_numpy()
        rng, size = np.random.default_rng(seed), len(people)
        self._copies = np.ones((REPLICATES + 1, size), np.uint8)
        for copies in self._copies[1:]:
            copies[:] = np.bincount(rng.integers(size, size=size), minlength=size)

    def mean(self, values: np.ndarray, where: np.ndarray) -> np.ndarray:
        weights, people = self._weight[where], self._person[where]
        by_person = [np.bincount(people, part, self._copies.shape[1]) for part in (weights * values[where], weights)]
        totals = np.array([np.dot(by_person, copies) for copies in self._copies])
        return _ratio(totals[:, 0], totals[:, 1], people)

    def perplexity(self, log_probabilities: np.ndarray, where: np.ndarray) -> np.ndarray:
        return np.exp(-self.mean(log_probabilities, where))

    def auc(self, scores: np.ndarray, happened: np.ndarray, where: np.ndarray) -> np.ndarray:
        """The chance that a record with the event outscores one without. Ties count half."""
        _, rank = np.unique(scores[where], return_inverse=True)
        weights, people, happened = self._weight[where], self._person[where], happened[where]
        wins, pairs = np.zeros((2, len(self._copies)))
        for number, copies in enumerate(self._copies):
            events, others = (np.bincount(rank, weights * copies[people] * side) for side in (happened, ~happened))
            wins[number], pairs[number] = events @ (np.cumsum(others) - others / 2), events.sum() * others.sum()
        return _ratio(wins, pairs, people)


def with_error(statistic: np.ndarray) -> dict[str, float]:
    resamples = statistic[1:][np.isfinite(statistic[1:])]
    return {"value": statistic[0], "se": resamples.std(ddof=1) if len(resamples) > 1 else np.nan}


def _ratio(above: np.ndarray, below: np.ndarray, people: np.ndarray) -> np.ndarray:
    ratios = np.divide(above, below, out=np.full(len(above), np.nan), where=below > 0)
    if len(np.unique(people)) < 2:  # one person is the same in every resample, which is no sign of precision
        ratios[1:] = np.nan
    return ratios
