"""Rates of the product's own trainer and scorers. What compiles or warms up is left out of the time."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
import torch.distributed as dist

from laborlens.aife.scorer import Scorer
from laborlens.training import batching, engine, setup
from laborlens.training.settings import Precision, TrainingSettings
from laborlens.training.task import Task
from laborlens.training.trainer import Trainer

_COLLECTIVE_BYTES = {"gpu": 2**28, "cpu": 2**24}


@dataclass(frozen=True)
class TrainingRate:
    tokens_per_second: float
    setup: setup.Setup


def seconds(work: Callable[[], object]) -> float:
    """Until the card has finished it."""

    def now() -> float:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        return time.perf_counter()

    started = now()
    work()
    return now() - started


def training(task: Task, settings: TrainingSettings, precision: Precision, warm_up: int) -> TrainingRate:
    """Over one epoch less its first `warm_up` updates, on all ranks of the process group."""
    agreed = setup.agree(task, settings, precision)
    trainer = Trainer(task, settings, precision, agreed)
    updates = batching.epoch_updates(len(task.train), settings.batch_size, seed=0, epoch=0)

    def learn(chosen: list[np.ndarray]) -> None:
        losses = [trainer.learn(update, settings.learning_rate) for update in trainer.prepared(chosen)]
        if not torch.stack(losses).isfinite().all():
            raise FloatingPointError("A training step gave a loss that is not finite.")

    learn(updates[:warm_up])
    elapsed = seconds(lambda: learn(updates[warm_up:]))
    trainer.model.destroy()
    return TrainingRate(float(task.train.lengths[np.concatenate(updates[warm_up:])].sum() / elapsed), agreed)


def scoring(scorer: Scorer, postings: pd.DataFrame, warm_up: int) -> tuple[float, float]:
    """Postings a second, and milliseconds for 500 tokens, with tokenising."""
    titles, texts = postings.title.tolist(), postings.text.tolist()
    scorer(titles[:warm_up], texts[:warm_up])
    columns = {}
    elapsed = seconds(lambda: columns.update(scorer(titles, texts)))
    tokens = np.minimum(columns["tokens"].to_numpy(), scorer.token_limit).sum()
    return len(texts) / elapsed, float(1000 * elapsed * 500 / tokens)


def collective(device: torch.device) -> float:
    """Bytes a second that all ranks can sum. A wrong sum raises."""
    workers = dist.get_world_size()
    values = torch.full((_COLLECTIVE_BYTES[engine.device()] // 4,), dist.get_rank() + 1.0, device=device)
    dist.all_reduce(values)
    elapsed = seconds(lambda: dist.all_reduce(values))
    if not (values == workers**2 * (workers + 1) / 2).all():
        raise FloatingPointError("A sum over the workers came out wrong.")
    return values.nbytes / elapsed
