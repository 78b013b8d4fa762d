"""A multinomial logit on a language model's embeddings of the histories."""

from pathlib import Path

import numpy as np
import pandas as pd
from safetensors.numpy import load_file, save_file
from scipy.special import log_softmax, softmax

from laborlens.careers.predictor import Distribution, Predictor, perplexity

_FILE = "logit.safetensors"
# From the strongest penalty, until validation gets worse.
_INVERSE_PENALTIES = 10.0 ** np.arange(-3, 1, 0.5)


class EmbeddingLogit(Predictor):
    def __init__(self, folder: Path, embedder: Predictor) -> None:
        self._logit, self._embedder = load_file(folder / _FILE), embedder

    def distribution(self, histories: pd.DataFrame, rows: np.ndarray) -> Distribution:
        logits = self.embed(histories, rows) @ self._logit["slopes"] + self._logit["intercepts"]
        return Distribution(softmax(logits.astype(float), axis=1))

    def embed(self, histories: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
        return self._embedder.embed(histories, rows)


def fit(
    train: pd.DataFrame, validation: pd.DataFrame, vectors: np.ndarray, occupations: int, dimensions: int, folder: Path
) -> float:
    """`vectors` has those of `train`, then those of `validation`. Saves the logit, and returns its perplexity there."""
    from sklearn.decomposition import PCA
    from sklearn.linear_model import LogisticRegression

    seen, held_out = np.split(vectors.astype(np.float32), [len(train)])
    centre, spread = seen.mean(0), seen.std(0) + 1e-6
    pca = PCA(min(dimensions, *seen.shape), svd_solver="covariance_eigh").fit((seen - centre) / spread)
    # Half-way to white, so that the penalty falls more on the faint components, which are mostly noise.
    variances = pca.explained_variance_.clip(1e-12)
    projection = (pca.components_ / spread).T / np.sqrt(np.sqrt(variances) * np.sqrt(variances).mean())
    # Half a record of each occupation at the centre, so that one that training lacks still has a probability.
    inputs = np.vstack([(seen - centre) @ projection, np.zeros((occupations, len(variances)), np.float32)])
    labels = np.concatenate([train.label, np.arange(occupations)])
    weights = np.concatenate([train.weight, np.full(occupations, 0.5)])
    model, least = LogisticRegression(warm_start=True, max_iter=300), np.inf
    # From the occupations' frequencies, which the solver is slow to find by itself.
    if occupations > 2:
        model.coef_, model.intercept_ = np.zeros((occupations, len(variances))), np.log(np.bincount(labels, weights))
    for model.C in _INVERSE_PENALTIES:
        model.fit(inputs, labels, weights)
        # Of two classes, scikit-learn gives only the second's coefficients.
        lacking = occupations - len(model.coef_)
        slopes = projection @ np.pad(model.coef_.T, [(0, 0), (lacking, 0)])
        intercepts = np.pad(model.intercept_, (lacking, 0)) - centre @ slopes
        observed = log_softmax(held_out @ slopes + intercepts, axis=1)[np.arange(len(validation)), validation.label]
        if (found := perplexity(observed, validation.weight.to_numpy())) >= least:
            break
        least = found
        save_file({"slopes": np.ascontiguousarray(slopes), "intercepts": intercepts}, folder / _FILE)
    return least
