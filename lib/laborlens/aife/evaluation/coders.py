"""Two coders' labels of the same postings: how well they agree, and what they come to."""

import numpy as np
import pandas as pd

from laborlens.aife.evaluation import metrics
from laborlens.aife.index import AI_POSTING

# Scores further apart than this go to a third coder.
TOLERATED = 1.5


def icc(ratings: np.ndarray) -> float:
    """Shrout and Fleiss's ICC(2,1), from a row for each posting and a column for each coder."""
    postings, coders = ratings.shape
    by_posting, by_coder, mean = ratings.mean(axis=1, keepdims=True), ratings.mean(axis=0), ratings.mean()
    between, bias = coders * by_posting.var(ddof=1), postings * by_coder.var(ddof=1)
    error = ((ratings - by_posting - by_coder + mean) ** 2).sum() / ((postings - 1) * (coders - 1))
    total = between + (coders - 1) * error + coders * (bias - error) / postings
    return float((between - error) / total) if total > 0 else np.nan


def agreement(first: pd.DataFrame, second: pd.DataFrame) -> dict[str, float]:
    """Both have `aife` and `task` under one index."""
    return {
        "n": len(first),
        "icc": icc(np.column_stack([first.aife, second.aife])),
        "kappa_high": metrics.kappa(first.aife >= AI_POSTING, second.aife >= AI_POSTING),
        "kappa_task": metrics.kappa(first.task, second.task),
    }


def consensus(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """The mean score and the shared class. Each is missing where a third coder must decide."""
    is_close = (first.aife - second.aife).abs().round(9) <= TOLERATED
    return pd.DataFrame(
        {"aife": ((first.aife + second.aife) / 2).where(is_close), "task": first.task.where(first.task == second.task)}
    )
