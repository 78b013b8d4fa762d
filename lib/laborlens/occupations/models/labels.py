"""The codes that examples carry. One may be a group, when an answer was coded to two digits only."""

from collections.abc import Iterable

import torch

from laborlens.occupations.taxonomy import Taxonomy


class Labels:
    """Numbers the taxonomy's codes, and after them the groups."""

    def __init__(self, taxonomy: Taxonomy, used: Iterable[str]) -> None:
        groups = sorted(set(used) - set(taxonomy.codes))
        self._numbers = {code: number for number, code in enumerate([*taxonomy.codes, *groups])}
        self.codes = len(taxonomy.codes)
        self._groups = torch.zeros(len(groups), self.codes)
        for row, group in enumerate(groups):
            self._groups[row, taxonomy.members(group)] = 1

    def __len__(self) -> int:
        return len(self._numbers)

    def numbered(self, codes: Iterable[str]) -> torch.Tensor:
        return torch.tensor([self._numbers[code] for code in codes], dtype=torch.long)

    def spread(self, by_label: torch.Tensor) -> torch.Tensor:
        """From a column for each label to one for each code. What speaks for a group speaks for all its codes."""
        return by_label[:, : self.codes] + by_label[:, self.codes :] @ self._groups

    def allowed(self, numbers: torch.Tensor) -> torch.Tensor:
        """Which codes agree with each label."""
        return self.spread(torch.zeros(len(numbers), len(self)).scatter_(1, numbers[:, None], 1)) > 0


def surprise(scores: torch.Tensor, allowed: torch.Tensor) -> torch.Tensor:
    """Cross-entropy where any of the allowed codes is right."""
    return scores.logsumexp(1) - scores.masked_fill(~allowed, -torch.inf).logsumexp(1)
