"""Reads the nodes of the title trie after one cached history, each seeing the history and its own ancestors."""

import math
from typing import Any

import numpy as np
import torch

from laborlens.careers.llm.network import Memory, log_probabilities, read
from laborlens.careers.llm.trie import Trie


class Branches:
    def __init__(self, network: Any, trie: Trie, history: Memory, nodes_per_pass: int) -> None:
        self._network, self._trie, self._history, self._nodes_per_pass = network, trie, history, nodes_per_pass
        # Nodes that have been read and have descendants that have not, with their keys and values.
        self._kept = np.empty(0, int)
        self._memory = [(keys[:, :, :0], values[:, :, :0]) for keys, values in history]

    def __call__(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Attention's cost grows with the square of a pass, so a CPU takes the nodes a few branches at a time."""
        parts = [self._pass(part) for part in np.array_split(nodes, math.ceil(len(nodes) / self._nodes_per_pass))]
        children, steps = zip(*parts, strict=True)
        return np.concatenate(children), np.concatenate(steps)

    def _pass(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        trie, device, dtype = self._trie, self._network.device, self._network.dtype
        length = self._history[0][0].shape[2]
        above = np.flatnonzero(trie.sees(nodes, self._kept).any(0))
        among = trie.sees(nodes, nodes)
        visible = np.hstack([np.ones((len(nodes), length), bool), trie.sees(nodes, self._kept[above]), among])
        mask = torch.zeros(visible.shape, dtype=dtype).masked_fill_(torch.from_numpy(~visible), torch.finfo(dtype).min)
        reading = read(
            self._network,
            torch.tensor(trie.token[nodes], device=device)[None],
            torch.ones(1, len(nodes), dtype=torch.bool, device=device),
            _joined(self._history, self._memory, torch.tensor(above, device=device)),
            attention_mask=mask.to(device)[None, None],
            position_ids=torch.tensor(length - 1 + trie.depth[nodes], device=device)[None],
        )
        unfinished = np.flatnonzero(trie.inner_below[nodes] > among.sum(0))
        self._kept = np.concatenate([self._kept, nodes[unfinished]])
        self._memory = _joined(
            self._memory, reading.memory, torch.tensor(length + len(above) + unfinished, device=device)
        )
        return after(trie, nodes, reading.logits)


def after(trie: Trie, nodes: np.ndarray, logits: torch.Tensor) -> tuple[np.ndarray, np.ndarray]:
    """The nodes' children, and their log-probabilities by the logits at each node."""
    children, parents = trie.children(nodes)
    return children, log_probabilities(logits, parents, trie.token[children])


def _joined(first: Memory, second: Memory, columns: torch.Tensor) -> Memory:
    return [
        (torch.cat([keys, more_keys[:, :, columns]], 2), torch.cat([values, more_values[:, :, columns]], 2))
        for (keys, values), (more_keys, more_values) in zip(first, second, strict=True)
    ]
