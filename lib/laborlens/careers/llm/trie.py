"""All titles as a tree of tokens, and which of its nodes a model must read."""

from collections.abc import Callable, Sequence

import numpy as np

# Given nodes whose ancestors it has been given, returns their children and each one's log-probability after its parent.
Expand = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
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

    def search(
        self, first: tuple[np.ndarray, np.ndarray], expand: Expand, tolerance: float
    ) -> tuple[np.ndarray, float]:
        """Each title's log-probability, and the share of their sum that lies in subtrees that were not read.

        Those subtrees hold at most `tolerance` of the sum. Each one's probability, which bounds that of all its titles,
        is divided equally among them.
        """
        step = np.full(len(self.token), np.nan)
        step[first[0]] = first[1]
        is_read = self.depth == 0
        while True:
            reach = self._reach(step)
            edge = np.flatnonzero(~np.isnan(reach) & ~is_read)
            mass = np.exp(reach[edge] - reach[edge].max())
            is_open = self.is_inner[edge]
            skipped = mass[is_open].sum() / mass.sum()
            if not is_open.any() or 0 < skipped <= tolerance:
                spread = np.repeat(reach[edge] - np.log(self.titles_below[edge]), self.titles_below[edge])
                return spread[np.argsort(np.argsort(self.leaves))], float(skipped)
            nodes = self._worth_reading(edge[is_open], mass[is_open] / mass.sum(), tolerance)
            children, log_probabilities = expand(nodes)
            step[children] = log_probabilities
            is_read[nodes] = True

    def _worth_reading(self, edge: np.ndarray, mass: np.ndarray, tolerance: float) -> np.ndarray:
        if not tolerance:
            return np.flatnonzero(self.is_inner)[1:]
        # Skip what has the least mass for the nodes it would cost.
        order = np.argsort(mass / self.inner_below[edge], kind="stable")
        roots = edge[order[np.cumsum(mass[order]) > _MARGIN * tolerance]] if mass.any() else edge
        below = np.sort(np.concatenate([np.arange(root, self.end[root]) for root in roots]))
        # Forks come first: after them each title's mass is bounded on its own, and more of them can be skipped.
        forks = below[self.titles_below[below] > 1]
        return forks if len(forks) else below[self.is_inner[below]]

    def _reach(self, step: np.ndarray) -> np.ndarray:
        """The log-probability of each node's whole path. NaN where part of it has not been read."""
        reach = np.where(self.depth == 0, 0.0, step)
        for depth in range(2, self.depth.max() + 1):
            level = self.depth == depth
            reach[level] += reach[self.parent[level]]
        return reach

    def _totals(self, values: np.ndarray) -> np.ndarray:
        """Sums over each node's subtree."""
        totals = values.astype(int)
        for node in range(len(totals) - 1, 0, -1):
            totals[self.parent[node]] += totals[node]
        return totals
