"""Settings of the training loop."""

from typing import Literal

from pydantic import Field

from laborlens.runtime.settings import Settings, resource

Precision = Literal["fp32", "bf16"]


class TrainingSettings(Settings):
    epochs: int = Field(3, ge=1, description="the epoch with the least validation loss is kept")
    batch_size: int = Field(32, ge=1, description="examples in one update, over all workers")
    learning_rate: float = Field(2e-5, gt=0, description="peak rate of AdamW; it then falls linearly")
    warmup: float = Field(0.1, ge=0, le=1, description="share of the updates")
    weight_decay: float = Field(0.01, ge=0, description="on matrices only")
    max_grad_norm: float = Field(1.0, gt=0, description="gradients are clipped to this norm")
    workers: int = resource(1, "data-parallel processes, one GPU each", ge=1)
    zero: int = resource(0, "ZeRO stage, 0 to 3", ge=0, le=3)
    micro_batch: int = resource(8, "examples in one worker's forward pass", ge=1)
    checkpoint_steps: int = resource(500, "updates between checkpoints; each epoch also ends in one", ge=1)
    restarts: int = resource(3, "worker failures to survive, such as lost spot nodes", ge=0)
