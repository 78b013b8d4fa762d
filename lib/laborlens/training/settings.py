"""Settings of the training loop."""

from typing import Literal

from laborlens.runtime.settings import Settings, resource, setting

Precision = Literal["fp32", "bf16"]


class TrainingSettings(Settings):
    epochs: int = setting(3, "the epoch with the least validation loss is kept", ge=1)
    batch_size: int = setting(32, "examples in one update, over all workers", ge=1)
    learning_rate: float = setting(2e-5, "peak rate of AdamW; it then falls linearly", gt=0)
    warmup: float = setting(0.1, "share of the updates", ge=0, le=1)
    weight_decay: float = setting(0.01, "on matrices only", ge=0)
    max_grad_norm: float = setting(1.0, "gradients are clipped to this norm", gt=0)
    workers: int = resource(1, "data-parallel processes, one GPU each", ge=1)
    zero: int = resource(0, "ZeRO stage, 0 to 3", ge=0, le=3)
    micro_batch: int = resource(8, "examples in one worker's forward pass", ge=1)
    checkpoint_steps: int = resource(500, "updates between checkpoints; each epoch also ends in one", ge=1)
    restarts: int = resource(3, "worker failures to survive, such as lost spot nodes", ge=0)
