"""A task's model on this rank, and the passes that update and validate it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.distributed as dist

from laborlens.runtime.threads import map_ahead
from laborlens.training import batching, devices, engine
from laborlens.training.packing import Pack
from laborlens.training.settings import Precision, TrainingSettings
from laborlens.training.setup import Setup
from laborlens.training.task import Batch, Examples, Task


@dataclass(frozen=True)
class Pass:
    batch: Batch
    # What the loss must count.
    count: int
    # A rank with nothing to do still makes its pass, with no weight, since the others wait for it.
    is_idle: bool


@dataclass(frozen=True)
class Update:
    passes: list[Pass]
    # Over all ranks.
    count: int


class Trainer:
    def __init__(self, task: Task, settings: TrainingSettings, precision: Precision, setup: Setup) -> None:
        self._task = task
        self._settings = settings
        self._limit = setup.layout.limit
        self.model = engine.start(task.build, settings, precision, setup.layout, setup.paths)
        self._device = torch.device(self.model.device)

    def prepared(self, updates: Iterable[np.ndarray]) -> Iterator[Update]:
        """Of these training examples. Each is put together in a thread, while the card works on the one before."""
        examples = self._task.train

        def prepare(indices: np.ndarray) -> Update:
            passes = [_pass(examples, part) for part in self._own_passes(examples, indices)]
            return Update(passes, int(examples.counts[indices].sum()))

        return map_ahead(prepare, updates)

    def learn(self, update: Update, rate: float) -> torch.Tensor:
        """Returns the sum of this rank's losses. Reading it is what waits for the card."""
        for group in self.model.optimizer.param_groups:
            group["lr"] = rate
        # DeepSpeed averages over ranks. We want the mean over all that the update's losses count.
        scale = dist.get_world_size() / max(1, update.count)
        total = torch.zeros((), device=self._device)
        for each in update.passes:
            self.model.set_gradient_accumulation_boundary(each is update.passes[-1])
            loss = self._loss(each)
            self.model.backward(loss * scale)
            total += loss.detach()
        engine.step(self.model, self._settings.max_grad_norm)
        return total

    @torch.no_grad()
    def validate(self) -> float:
        """The mean loss over every validation example, none dropped to make the ranks' shares equal."""
        examples = self._task.validation
        self.model.eval()
        total = torch.zeros((), device=self._device, dtype=torch.float64)
        parts = self._own_passes(examples, np.arange(len(examples)))
        for each in map_ahead(lambda part: _pass(examples, part), parts):
            total += self._loss(each)
        self.model.train()
        dist.all_reduce(total)
        return total.item() / int(examples.counts.sum())

    def _own_passes(self, examples: Examples, indices: np.ndarray) -> list[np.ndarray]:
        by_rank = batching.passes_by_rank(indices, examples.lengths, dist.get_world_size(), self._limit)
        return by_rank[dist.get_rank()]

    def _loss(self, each: Pass) -> torch.Tensor:
        loss, count = self._task.loss(self.model, {name: self._moved(part) for name, part in each.batch.items()})
        if count != each.count:
            raise AssertionError(f"The loss counts {count}, and its examples declare {each.count}.")
        return loss.float() * (not each.is_idle)

    def _moved(self, part: Any) -> Any:
        if isinstance(part, Pack):
            return part.to(self._device)
        return devices.moved(part, self._device) if isinstance(part, torch.Tensor) else part


def _pass(examples: Examples, part: np.ndarray) -> Pass:
    chosen = part if len(part) else examples.lengths.argmin(axis=0, keepdims=True)
    return Pass(examples.batch(chosen), int(examples.counts[chosen].sum()), is_idle=not len(part))
