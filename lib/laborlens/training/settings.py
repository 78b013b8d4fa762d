"""Settings of the training loop, and of sweeps."""

from collections.abc import Iterator
from itertools import product
from typing import Any, Literal

from pydantic import PositiveInt

from laborlens.runtime.settings import Listed, Settings, resource, setting

Precision = Literal["fp32", "bf16"]
EightBits = Literal["fp8", "int8"]
ScoringPrecision = Literal[Precision, EightBits]
# The precision of all that is not a linear layer.
UNQUANTISED: dict[ScoringPrecision, Precision] = {"fp32": "fp32", "bf16": "bf16", "fp8": "bf16", "int8": "fp32"}
CHECKPOINTING = "recompute activations: a third more work, far less memory. By default only where it is needed"


class TrainingSettings(Settings):
    epochs: int = setting(3, "the epoch with the least validation loss is kept", ge=1)
    batch_size: int = setting(32, "examples in one update, over all workers", ge=1)
    learning_rate: float = setting(2e-5, "peak rate of AdamW; it then falls linearly", gt=0)
    warmup: float = setting(0.1, "share of the updates", ge=0, le=1)
    weight_decay: float = setting(0.01, "on matrices only", ge=0)
    beta2: float = setting(0.999, "decay of AdamW's second moment", gt=0, lt=1)
    max_grad_norm: float = setting(1.0, "gradients are clipped to this norm", gt=0)
    workers: int | None = resource(
        None, "processes, one GPU each; by default 1, or more for a language model that needs them", ge=1
    )
    zero: int | None = resource(None, "ZeRO stage, 0 to 3; by default the fastest that fits", ge=0, le=3)
    micro_batch: int | None = resource(None, "examples in a worker's forward pass; by default as many as fit", ge=1)
    micro_batch_tokens: int | None = resource(None, "tokens in such a pass; by default as many as fit", ge=1)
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
