"""The ZeRO stage, activation checkpointing and size of a pass: the fastest that fit. None bears on the result."""

import math
import sys
from bisect import bisect_right
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from laborlens.runtime.errors import UserError
from laborlens.training import batching
from laborlens.training.batching import PassLimit
from laborlens.training.memory import GB, Footprint
from laborlens.training.settings import TrainingSettings

# The rest of the memory is left to CUDA, NCCL and fragmentation.
_USABLE = 0.9
# With fewer tokens in a pass, a card waits for Python.
_BUSY_TOKENS = 2048
# Larger passes fall out of a CPU's cache.
_CPU_TOKENS = 2048
_SAMPLED_UPDATES = 1000
_NO_LIMIT = sys.maxsize // 2


@dataclass(frozen=True)
class Layout:
    zero: int
    checkpointing: bool
    limit: PassLimit


@dataclass(frozen=True)
class Demand:
    """What the data ask of a pass."""

    # Holds a worker's whole share of an update, or what the settings state.
    wanted: PassLimit
    # The tokens of the longest example, which no pass can be smaller than.
    longest: int

    @classmethod
    def of(
        cls, lengths: np.ndarray, settings: TrainingSettings, workers: int, *, counts_padding: bool, is_cached: bool
    ) -> "Demand":
        """`is_cached` says that passes should stay in a CPU's cache."""
        most = _CPU_TOKENS if is_cached and not settings.micro_batch else _NO_LIMIT
        limit = PassLimit(settings.micro_batch_tokens or most, counts_padding, settings.micro_batch)
        largest = max(
            batching.pass_tokens(lengths[part], counts_padding)
            for indices in batching.epoch_updates(len(lengths), settings.batch_size, 0, 0)[:_SAMPLED_UPDATES]
            for passes in batching.passes_by_rank(indices, lengths, workers, limit)
            for part in passes
        )
        # Other epochs draw other updates, which may be a little larger.
        return cls(replace(limit, tokens=min(limit.tokens, round(1.1 * largest))), int(lengths.max()))


def choose(
    footprint: Footprint, room: float, demand: Demand, settings: TrainingSettings, checkpointing: bool | None
) -> Layout:
    """Stated settings win. Recomputing costs a third more work, which is more than any ZeRO stage does."""
    wanted = max(demand.wanted.tokens, demand.longest)
    is_stated = settings.micro_batch or settings.micro_batch_tokens
    busy = min(wanted, max(_BUSY_TOKENS, demand.longest))
    options = _options(footprint.workers, settings.zero, checkpointing)
    for least in [wanted] if is_stated else [busy, demand.longest]:
        for recomputes, zero in options:
            fitting = bisect_right(range(1, wanted + 1), _USABLE * room, key=partial(footprint.peak, zero, recomputes))
            if fitting >= least:
                # Where one pass cannot hold it all, even passes take less memory than full ones and a remnant.
                even = wanted // math.ceil(wanted / fitting) + demand.longest
                return Layout(zero, recomputes, replace(demand.wanted, tokens=min(fitting, even, demand.wanted.tokens)))
    # The estimate may be too high, so only what is certain is refused.
    recomputes, zero = options[-1]
    certain = sum(footprint.state(zero).values())
    if certain > room:
        cure = "Raise training.workers" + (", leave training.zero unset" if settings.zero in (0, 1, 2) else "")
        raise UserError(
            f"Training takes over {certain / GB:.0f} GB in each worker, and one has {room / GB:.0f}. "
            f"{cure}, or choose a smaller model."
        )
    return Layout(zero, recomputes, demand.wanted if is_stated else replace(demand.wanted, tokens=demand.longest))


def fits(footprint: Footprint, room: float, tokens: int, zero: int | None, checkpointing: bool | None) -> bool:
    """Whether any layout that the stated settings allow holds a pass of so many tokens."""
    options = _options(footprint.workers, zero, checkpointing)
    return any(footprint.peak(stage, recomputes, tokens) <= _USABLE * room for recomputes, stage in options)


def smaller(layout: Layout, longest: int, workers: int, zero: int | None, checkpointing: bool | None) -> Layout:
    """The next to try after memory ran out, or else the same. Of stated settings, only a pass's size gives way."""
    if layout.limit.tokens > longest:
        return replace(layout, limit=replace(layout.limit, tokens=max(longest, layout.limit.tokens // 2)))
    if not layout.checkpointing and checkpointing is None:
        return replace(layout, checkpointing=True)
    if layout.zero < 3 and zero is None and workers > 1:
        return replace(layout, zero=3)
    return layout


def in_words(layout: Layout, footprint: Footprint, longest: int) -> str:
    tokens = max(layout.limit.tokens, longest)
    parts = footprint.parts(layout.zero, layout.checkpointing, tokens)
    sizes = ", ".join(f"{name} {size / GB:.1f}" for name, size in parts.items())
    worker = "GPU" if footprint.device == "gpu" else "CPU worker"
    examples = f"{layout.limit.examples:,} examples or " if layout.limit.examples else ""
    return (
        f"{footprint.workers} {worker}{'s' * (footprint.workers > 1)}, ZeRO-{layout.zero}, "
        f"{'' if layout.checkpointing else 'no '}activation checkpointing, up to {examples}{tokens:,} tokens a pass. "
        f"About {sum(parts.values()) / GB:.1f} GB of memory per {worker} ({sizes})."
    )


def _options(workers: int, zero: int | None, checkpointing: bool | None) -> list[tuple[bool, int]]:
    """From the fastest to the most frugal. One worker has nobody to share with."""
    stages = [zero] if zero is not None else [0, 1, 2, 3] if workers > 1 else [0]
    return list(product([False, True] if checkpointing is None else [checkpointing], stages))
