"""A language model as a predictor of the next occupation."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.special import logsumexp

from laborlens.careers.llm import branches
from laborlens.careers.llm.network import Memory, Reading, log_probabilities, read, shares_history
from laborlens.careers.llm.tokens import Encoder, Window
from laborlens.careers.llm.trie import Trie
from laborlens.careers.predictor import Distribution, Predictor
from laborlens.training.batching import by_token_budget, padded

# Logits are far wider than anything else that a pass holds.
_MOST_TOKENS = 8192
_ROOT = np.array([0])


class LanguageModel(Predictor):
    @torch.inference_mode()
    def __init__(self, network: Any, encoder: Encoder, token_budget: int, prune: float = 0.0) -> None:
        self.network, self.encoder, self.prune = network, encoder, prune
        self.trie = Trie(encoder.titles)
        self.shares_history = shares_history(network, encoder.limit)
        self._budget = min(token_budget, _MOST_TOKENS)
        self._nodes_per_pass = min(max(1, token_budget // 8), _MOST_TOKENS // 2)
        self._lead: Memory = []
        if self.shares_history and 0 < len(encoder.lead) < encoder.limit:
            self._lead = self._read([encoder.lead], [[0]], remember=True).memory

    def observed(self, histories: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
        """Not normalised over the titles, as in the paper. All of a career's records take one pass."""
        return self._titles(self.encoder.windows(histories, rows))

    @torch.inference_mode()
    def embed(self, histories: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
        """The last layer at the token before the title."""
        windows = self.encoder.windows(histories, rows)
        found: dict[int, Any] = {}
        for batch in self._batches(windows):
            reading = self._read([each.tokens for each in batch], [np.subtract(each.starts, 1) for each in batch])
            found |= dict(zip(_rows(batch), reading.hidden.float().cpu().numpy(), strict=True))
        return np.stack([found[row] for row in rows])

    def distribution(self, histories: pd.DataFrame, rows: np.ndarray) -> Distribution:
        score = self.by_trie if self.shares_history else self.title_by_title
        found = [each for window in self.encoder.windows(histories, rows) for each in score(window)]
        scores, skipped = (np.array(part) for part in zip(*found, strict=True))
        total = logsumexp(scores, axis=1, keepdims=True)
        return Distribution(np.exp(scores - total), np.exp(total[:, 0]), skipped)

    @torch.inference_mode()
    def by_trie(self, window: Window) -> Iterator[tuple[np.ndarray, float]]:
        """For each row, every title's log-probability and the share skipped. The history is read once for all rows."""
        reading = self._read([window.tokens[: window.starts[-1]]], [np.subtract(window.starts, 1)], remember=True)
        for start, logits in zip(window.starts, reading.logits, strict=True):
            history = [(keys[:, :, :start], values[:, :, :start]) for keys, values in reading.memory]
            expand = branches.Branches(self.network, self.trie, history, self._nodes_per_pass)
            yield self.trie.search(branches.after(self.trie, _ROOT, logits[None]), expand, self.prune)

    def title_by_title(self, window: Window) -> Iterator[tuple[np.ndarray, float]]:
        """The same with the whole history read again for each title, which any architecture allows."""
        for start in window.starts:
            texts = [window.tokens[:start] + title for title in self.encoder.titles]
            yield self._titles([Window(text, [n], [start], [len(text)]) for n, text in enumerate(texts)]), 0.0

    @torch.inference_mode()
    def _titles(self, windows: Sequence[Window]) -> np.ndarray:
        """The log-probability of each marked title, in order of row."""
        found: dict[int, Any] = {}
        for batch in self._batches(windows):
            places = [np.concatenate(list(map(np.arange, each.starts, each.ends))) for each in batch]
            logits = self._read([each.tokens for each in batch], [place - 1 for place in places]).logits
            targets = np.concatenate([np.take(each.tokens, place) for each, place in zip(batch, places, strict=True)])
            steps = log_probabilities(logits, np.arange(len(targets)), targets)
            lengths = np.concatenate([np.subtract(each.ends, each.starts) for each in batch])
            found |= dict(zip(_rows(batch), np.add.reduceat(steps, np.cumsum(lengths) - lengths), strict=True))
        return np.array([found[row] for row in sorted(found)])

    def _batches(self, windows: Sequence[Window]) -> Iterator[list[Window]]:
        lengths = np.array([len(window.tokens) for window in windows])
        return ([windows[index] for index in chosen] for chosen in by_token_budget(lengths, self._budget))

    def _read(self, texts: Sequence[list[int]], places: Sequence[Any], remember: bool = False) -> Reading:
        """At `places` of each text. The lead that all texts share was read once, at the start."""
        known = len(self.encoder.lead) if self._lead else 0
        tokens, _ = padded([text[known:] for text in texts], 0)
        keep = np.zeros(tokens.shape, bool)
        for line, wanted in zip(keep, places, strict=True):
            line[np.subtract(wanted, known)] = True
        ids, kept = (torch.from_numpy(array).to(self.network.device) for array in (tokens, keep))
        return read(self.network, ids, kept, self._lead if remember or self._lead else None)


def _rows(windows: Sequence[Window]) -> list[int]:
    return [row for window in windows for row in window.rows]
