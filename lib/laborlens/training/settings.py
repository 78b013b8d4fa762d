"""Settings of the training loop, and of sweeps."""

from collections.abc import Iterator
from itertools import product
from typing import Any, Literal

from pydantic import PositiveInt

from laborlens.runtime.settings import Listed, Settings, resource, setting

Precision = Literal["fp32", "bf16"]


class TrainingSettings(Settings):
    epochs: int = setting(3, "the epoch with the least validation loss is kept", ge=1)
    batch_size: int = setting(32, "examples in one update, over all workers", ge=1)
    learning_rate: float = setting(2e-5, "peak rate of AdamW; it then falls linearly", gt=0)
    warmup: float = setting(0.1, "share of the updates", ge=0, le=1)
    weight_decay: float = setting(0.01, "on matrices only", ge=0)
    beta2: float = setting(0.999, "decay of AdamW's second moment", gt=0, lt=1)
    max_grad_norm: float = setting(1.0, "gradients are clipped to this norm", gt=0)
    workers: int = resource(1, "data-parallel processes, one GPU each", ge=1)
    zero: int = resource(0, "ZeRO stage, 0 to 3", ge=0, le=3)
    micro_batch: int = resource(8, "examples in one worker's forward pass", ge=1)
    checkpoint_steps: int = resource(500, "updates between checkpoints; each epoch also ends in one", ge=1)
    restarts: int = resource(3, "worker failures to survive, such as lost spot nodes", ge=0)


class SweepSettings(Settings):
    replicates: int = setting(0, "bootstrap replicates of the training set", ge=0, le=10_000)
    epochs: Listed[PositiveInt] = setting([], "train for each of these numbers of epochs")
    grid: dict[str, Any] = setting({}, "sweep.grid.KEY=[a,b] tries each value of any setting")
    concurrent: int | None = resource(None, "trials at once; by default as many as the cluster has room for", ge=1)
    retries: int = resource(2, "further tries of a trial that fails", ge=0)

    def points(self) -> list[dict[str, Any]]:
        """Every combination of the grid's values, by dotted key."""
        axes = dict(_axes(self.grid))
        return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def _axes(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, list[Any]]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _axes(value, f"{prefix}{key}.")
        else:
            yield (
                prefix + key,
                [None if each == "null" else each for each in (value if isinstance(value, list) else [value])],
            )
