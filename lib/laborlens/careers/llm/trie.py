"""All titles as a tree of tokens, and which of its nodes a model must read."""

from collections.abc import Sequence

import numpy as np

# Reading on finds some of the mass invalid, which raises the skipped share. This leaves room for that.
_MARGIN = 0.9


class Trie:
    """Nodes are numbered depth first, so a node's subtree is range(node, end[node]). Node 0 is the prompt's end."""

    def __init__(self, titles: Sequence[Sequence[int]]) -> None:
        paths = sorted({tuple(title[:length]) for title in titles for length in range(len(title) + 1)})
        number = {path: node for node, path in enumerate(paths)}
        self.token = np.array([path[-1] if path else 0 for path in paths])
        self.depth = np.array([len(path) for path in paths])
        self.parent = np.array([number[path[:-1]] if path else -1 for path in paths])
        self.leaves = np.array([number[tuple(title)] for title in titles])
        self.is_inner = ~np.isin(np.arange(len(paths)), self.leaves)
        self.end = np.arange(len(paths)) + self._totals(np.ones(len(paths)))
        self.titles_below = self._totals(~self.is_inner)
        self.inner_below = self._totals(self.is_inner)

    def children(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The children of ascending nodes, and for each the place of its parent among them."""
        children = np.flatnonzero(np.isin(self.parent, nodes))
        return children, np.searchsorted(nodes, self.parent[children])

    def sees(self, nodes: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Whether each of `others` (columns) is each node (rows) or an ancestor of it."""
        return (others <= nodes[:, None]) & (nodes[:, None] < self.end[others])

    def _totals(self, values: np.ndarray) -> np.ndarray:
        """Sums over each node's subtree."""
        totals = values.astype(int)
        for node in range(len(totals) - 1, 0, -1):
            totals[self.parent[node]] += totals[node]
        return totals


class Search:
    """One record's titles. The model reads the root, and then whatever nodes are `wanted`, until there are none.

    Subtrees that are not read hold at most `tolerance` of the titles' sum.
    """

    def __init__(self, trie: Trie, tolerance: float) -> None:
        self._trie = trie
        self._tolerance = tolerance
        # Each node's log-probability after its parent.
        self._step = np.full(len(trie.token), np.nan)
        self._is_read = np.zeros(len(trie.token), bool)

    def record(self, nodes: np.ndarray, children: np.ndarray, log_probabilities: np.ndarray) -> None:
        self._step[children] = log_probabilities
        self._is_read[nodes] = True

    def wanted(self) -> np.ndarray:
        """Ascending nodes, each with its ancestors read or among them."""
        edge, _, shares = self._edge()
        is_open = self._trie.is_inner[edge]
        if not is_open.any() or 0 < shares[is_open].sum() <= self._tolerance:
            return edge[:0]
        return self._worth_reading(edge[is_open], shares[is_open])

    def result(self) -> tuple[np.ndarray, float]:
        """Each title's log-probability, and the share of their sum that lies in subtrees that were not read.

        Such a subtree's probability, which bounds that of all its titles, is divided equally among them.
        """
        edge, reach, shares = self._edge()
        titles = self._trie.titles_below[edge]
        spread = np.repeat(reach - np.log(titles), titles)
        return spread[np.argsort(np.argsort(self._trie.leaves))], float(shares[self._trie.is_inner[edge]].sum())

    def _edge(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The nodes that are reached and not read, with their log-probabilities and their shares of the sum."""
        reach = self._reach()
        edge = np.flatnonzero(~np.isnan(reach) & ~self._is_read)
        mass = np.exp(reach[edge] - reach[edge].max())
        return edge, reach[edge], mass / mass.sum()

    def _worth_reading(self, edge: np.ndarray, mass: np.ndarray) -> np.ndarray:
        trie = self._trie
        if not self._tolerance:
            return np.flatnonzero(trie.is_inner)[1:]
        # Skip what has the least mass for the nodes it would cost.
        order = np.argsort(mass / trie.inner_below[edge], kind="stable")
        roots = edge[order[np.cumsum(mass[order]) > _MARGIN * self._tolerance]] if mass.any() else edge
        below = np.sort(np.concatenate([np.arange(root, trie.end[root]) for root in roots]))
        # Forks come first: after them each title's mass is bounded on its own, and more of them can be skipped.
        forks = below[trie.titles_below[below] > 1]
        return forks if len(forks) else below[trie.is_inner[below]]

    def _reach(self) -> np.ndarray:
        """The log-probability of each node's whole path. NaN where part of it has not been read."""
        trie = self._trie
        reach = np.where(trie.depth == 0, 0.0, self._step)
        for depth in range(2, trie.depth.max() + 1):
            level = trie.depth == depth
            reach[level] += reach[trie.parent[level]]
        return reach
