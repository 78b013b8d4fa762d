"""Reads the title trie after the histories of many records in one pass. A node sees its history and its ancestors."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from laborlens.careers.llm.continuations import Continuation, Continuing, Memory, Sight
from laborlens.careers.llm.network import log_probabilities, read
from laborlens.careers.llm.trie import Search, Trie
from laborlens.training import devices, packing
from laborlens.training.packing import Pack

# Nodes are numbered depth first, so a block of them sees little but itself.
_BLOCK = 32
_CACHED_LEGS = 64


@dataclass(frozen=True)
class History:
    """All that comes before a record's title."""

    memories: Sequence[Memory]
    tokens: int
    # Of the title's first token.
    logits: torch.Tensor


@dataclass(frozen=True)
class Leg:
    """Nodes that one pass reads, with all about them that no record changes."""

    nodes: np.ndarray
    sight: Sight
    # Nodes that later legs must see, and their columns in the sight.
    kept: np.ndarray
    kept_columns: torch.Tensor | None
    # The nodes' children, and for each the place of its parent among the nodes.
    children: np.ndarray
    parents: np.ndarray


class Branches:
    def __init__(self, network: Any, trie: Trie) -> None:
        self._network = network
        self.trie = trie
        # Without pruning, every record takes the same legs.
        self._leg = lru_cache(_CACHED_LEGS)(self._plan_leg)

    def score(self, histories: Sequence[History], tolerance: float, budget: int) -> list[tuple[np.ndarray, float]]:
        """After each history, every title's log-probability and the share skipped. A pass has up to `budget` nodes."""
        together = max(1, budget // int(self.trie.is_inner.sum()))
        groups = (histories[start : start + together] for start in range(0, len(histories), together))
        return [result for group in groups for result in self._score_together(group, tolerance, budget)]

    def _score_together(
        self, histories: Sequence[History], tolerance: float, budget: int
    ) -> list[tuple[np.ndarray, float]]:
        walks = [_Walk(history, Search(self.trie, tolerance), budget) for history in histories]
        root = np.array([0])
        logits = torch.stack([history.logits for history in histories])
        self._record(walks, [(root, *self.trie.children(root))] * len(walks), logits)
        while unfinished := [walk for walk in walks if walk.has_next()]:
            self._pass(unfinished)
        return [walk.search.result() for walk in walks]

    def _pass(self, walks: Sequence["_Walk"]) -> None:
        legs = [self._leg(walk.queue.popleft().tobytes(), walk.kept.tobytes()) for walk in walks]
        pairs = list(zip(walks, legs, strict=True))
        continuations = [
            Continuation(walk.history.memories, leg.sight, walk.memory, leg.kept_columns) for walk, leg in pairs
        ]
        positions = np.concatenate([walk.history.tokens - 1 + self.trie.depth[leg.nodes] for walk, leg in pairs])
        pack = Pack.of([self.trie.token[leg.nodes] for leg in legs], positions).to(self._network.device)
        logits = read(self._network, pack, attend=Continuing(continuations, packing.paths_of(self._network))).logits
        for walk, leg, continuation in zip(walks, legs, continuations, strict=True):
            walk.kept = leg.kept
            walk.memory = continuation.remembered
        self._record(walks, [(leg.nodes, leg.children, leg.parents) for leg in legs], logits)

    def _record(self, walks: Sequence["_Walk"], steps: Sequence[tuple[np.ndarray, ...]], logits: torch.Tensor) -> None:
        """Each walk's step is its nodes, their children and those children's parents. `logits` are of all the nodes."""
        nodes, children, parents = zip(*steps, strict=True)
        firsts = np.cumsum([0, *map(len, nodes[:-1])])
        rows = np.concatenate([first + own for first, own in zip(firsts, parents, strict=True)])
        found = log_probabilities(logits, rows, self.trie.token[np.concatenate(children)])
        by_walk = np.split(found, np.cumsum(list(map(len, children[:-1])), dtype=int))
        for walk, *step in zip(walks, nodes, children, by_walk, strict=True):
            walk.search.record(*step)

    def _plan_leg(self, node_bytes: bytes, kept_bytes: bytes) -> Leg:
        trie, device = self.trie, self._network.device
        nodes = np.frombuffer(node_bytes, np.int64)
        kept = np.frombuffer(kept_bytes, np.int64)
        columns = np.concatenate([kept, nodes])
        sees = trie.sees(nodes, columns)
        # A node is needed again if some of the inner nodes below it are not in this leg.
        is_needed = trie.inner_below[columns] > sees.sum(0)
        kept_columns = devices.moved(np.flatnonzero(is_needed), device) if is_needed.any() else None
        return Leg(nodes, Sight.of(sees, _BLOCK, device), columns[is_needed], kept_columns, *trie.children(nodes))


class _Walk:
    """One record's way through the trie."""

    def __init__(self, history: History, search: Search, budget: int) -> None:
        self.history = history
        self.search = search
        self.queue: deque[np.ndarray] = deque()
        self.kept = np.empty(0, np.int64)
        self.memory: Memory = {}
        self._budget = budget

    def has_next(self) -> bool:
        if not self.queue and len(wanted := self.search.wanted()):
            self.queue.extend(np.array_split(wanted.astype(np.int64), math.ceil(len(wanted) / self._budget)))
        return bool(self.queue)
