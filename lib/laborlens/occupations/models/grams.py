"""Titles as TF-IDF vectors of their character n-grams and words."""

import functools
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from laborlens.occupations import wording

Words = Sequence[str]


class Grams:
    def __init__(self, idf: pd.Series) -> None:
        self._idf = idf
        self._numbers = {gram: number for number, gram in enumerate(idf.index)}

    def __len__(self) -> int:
        return len(self._idf)

    @classmethod
    def fit(cls, official: Sequence[Words], answers: Sequence[Words]) -> "Grams":
        """A gram of one answer alone is left out, or that answer would look familiar when it is held out."""
        counts = Counter(gram for words in official for gram in _grams(words))
        answered = Counter(gram for words in set(map(tuple, answers)) for gram in _grams(words))
        counts.update({gram: count for gram, count in answered.items() if count > 1 or gram in counts})
        titles = pd.Series(counts, dtype="float32").sort_index()
        return cls(1 + np.log((1 + len(official) + len(answers)) / (1 + titles)))

    @classmethod
    def load(cls, folder: Path) -> "Grams":
        return cls(pd.read_parquet(folder / "grams.parquet").idf)

    def save(self, folder: Path) -> None:
        self._idf.to_frame("idf").to_parquet(folder / "grams.parquet")

    def __call__(self, titles: Sequence[Words]) -> sparse.csr_matrix:
        """Unknown grams count in a title's length. Its vector's squared norm is then how familiar the title is."""
        known, unknown = [], np.zeros(len(titles), np.float32)
        for row, words in enumerate(titles):
            grams = _grams(words)
            known.append(sorted(number for number in map(self._numbers.get, grams) if number is not None))
            unknown[row] = len(grams) - len(known[-1])
        idf, sizes = self._idf.to_numpy(np.float32), list(map(len, known))
        numbers = np.fromiter((number for row in known for number in row), np.int32)
        rows = np.repeat(np.arange(len(titles)), sizes)
        lengths = np.sqrt(np.bincount(rows, idf[numbers] ** 2, len(titles)) + unknown * idf.max() ** 2)
        weights = (idf[numbers] / lengths[rows]).astype(np.float32)
        return sparse.csr_matrix((weights, numbers, np.cumsum([0, *sizes])), (len(titles), len(self)))


def _grams(title: Words) -> set[str]:
    words = [wording.folded(word) for word in title]
    grams = {gram for word in words for gram in _of_word(word)} | {f"pair:{a} {b}" for a, b in pairwise(words)}
    if words:  # the noun that names the job comes first in German, where a compound's end tells, and last in English
        grams |= {f"first:{words[0]}", f"last:{words[-1]}", *(f"head:{words[0][-size:]}" for size in (4, 6, 8))}
    return grams


@functools.lru_cache(maxsize=2**15)
def _of_word(word: str) -> tuple[str, ...]:
    padded = f" {word} "
    return f"word:{word}", *(padded[at : at + size] for size in (3, 4, 5) for at in range(len(padded) - size + 1))
