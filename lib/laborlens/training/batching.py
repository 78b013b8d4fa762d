"""Which examples go together. Batches follow from the seed and the step alone, on any number of workers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from laborlens.training.settings import TrainingSettings


@dataclass(frozen=True)
class PassLimit:
    """The most that one forward pass holds."""

    tokens: int
    # Where attention runs on padded rows, their padding takes time and memory too.
    counts_padding: bool = True
    examples: int | None = None


def epoch_updates(examples: int, batch_size: int, seed: int, epoch: int) -> list[np.ndarray]:
    order = np.random.default_rng([seed, epoch]).permutation(examples)
    return [order[start : start + batch_size] for start in range(0, examples, batch_size)]


def passes_by_rank(indices: np.ndarray, lengths: np.ndarray, world: int, limit: "PassLimit") -> list[list[np.ndarray]]:
    """Each rank's forward passes. All ranks get as many, some perhaps empty, or ZeRO would hang."""
    by_length = indices[np.argsort(-lengths[indices], kind="stable")]
    # Dealt back and forth, so that the ranks get about as many tokens.
    dealt_to = np.resize([*range(world), *reversed(range(world))], len(indices))
    shares = [by_length[dealt_to == rank] for rank in range(world)]
    passes = [
        [share[part] for part in by_token_budget(lengths[share], limit.tokens, limit.counts_padding, limit.examples)]
        for share in shares
    ]
    most = max(map(len, passes))
    return [own + [indices[:0]] * (most - len(own)) for own in passes]


def learning_rate(settings: "TrainingSettings", step: int, steps: int) -> float:
    warm = round(settings.warmup * steps)
    return settings.learning_rate * ((step + 1) / warm if step < warm else (steps - step) / (steps - warm))


def by_token_budget(
    lengths: np.ndarray, budget: int, counts_padding: bool = True, most_examples: int | None = None
) -> Iterator[np.ndarray]:
    """Batches of similar length whose tokens are within the budget, longest first. One example may exceed it."""
    order = np.argsort(-lengths, kind="stable")
    totals = np.append(0, lengths[order].cumsum())
    start = 0
    while start < len(order):
        if counts_padding:
            size = budget // max(1, int(lengths[order[start]]))
        else:
            size = int(np.searchsorted(totals, totals[start] + budget, side="right")) - 1 - start
        size = max(1, min(size, most_examples or size))
        yield order[start : start + size]
        start += size


def pass_tokens(lengths: np.ndarray, counts_padding: bool) -> int:
    return int(lengths.max(initial=0) * len(lengths) if counts_padding else lengths.sum())
