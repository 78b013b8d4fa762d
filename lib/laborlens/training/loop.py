"""The training loop. It runs in every rank of a process group, and knows nothing of Ray."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from upath import UPath

from laborlens.runtime import storage
from laborlens.training import batching, engine
from laborlens.training.checkpoints import Checkpoints, Progress
from laborlens.training.settings import Precision, TrainingSettings
from laborlens.training.task import Examples, Task


def fit(task: Task, settings: TrainingSettings, precision: Precision, seed: int, folder: UPath) -> None:
    """Train, or take up an earlier attempt. Leaves the best epoch in model/ and the losses in training.json."""
    torch.manual_seed(seed)
    model = engine.start(task.build, settings, precision)
    checkpoints = Checkpoints(folder / "checkpoints", settings.zero)
    progress = checkpoints.restore(model)
    per_epoch = math.ceil(len(task.train) / settings.batch_size)
    steps = per_epoch * settings.epochs
    for epoch in range(len(progress.validation_loss), settings.epochs):
        updates = batching.epoch_updates(len(task.train), settings.batch_size, seed, epoch)
        for indices in updates[progress.step - epoch * per_epoch :]:
            # Dropout then draws the same after a restart.
            torch.manual_seed(np.random.SeedSequence([seed, progress.step, dist.get_rank()]).generate_state(1)[0])
            progress.loss_sum += update(model, task, indices, batching.learning_rate(settings, progress.step, steps))
            progress.step += 1
            if progress.step % settings.checkpoint_steps == 0 and progress.step % per_epoch:
                checkpoints.save(model, progress)
            if dist.get_rank() == 0 and progress.step % math.ceil(steps / 1000) == 0:
                storage.write_bytes(folder / "progress.txt", f"update {progress.step:,} of {steps:,}".encode())
        _end_epoch(model, task, settings, progress, checkpoints)
    if dist.get_rank() == 0:
        storage.copy_folder(checkpoints.export(progress.best_epoch), folder / "model")
        storage.write_json(folder / "training.json", asdict(progress) | {"best_epoch": progress.best_epoch})
    dist.barrier()


def update(model: Any, task: Task, indices: np.ndarray, rate: float) -> float:
    for group in model.optimizer.param_groups:
        group["lr"] = rate
    passes, world = model.gradient_accumulation_steps(), dist.get_world_size()
    # DeepSpeed averages over passes and ranks. We want the mean over all that the update's losses count.
    scale = passes * world / max(1, task.train.counts[indices].sum())
    total = torch.zeros((), device=model.device)
    for part in batching.share(indices, task.train.lengths, passes, dist.get_rank(), world):
        loss = _loss(model, task, task.train, part)
        model.backward(loss * scale)
        model.step()
        total += loss.detach()
    dist.all_reduce(total)
    return total.item()


def _loss(model: Any, task: Task, examples: Examples, part: np.ndarray) -> torch.Tensor:
    """A rank with nothing to do still makes its pass, with no weight, since the others wait for it."""
    chosen = part if len(part) else examples.lengths.argmin(axis=0, keepdims=True)
    batch = {name: tensor.to(model.device) for name, tensor in examples.batch(chosen).items()}
    loss, count = task.loss(model, batch)
    if count != examples.counts[chosen].sum():
        raise AssertionError(f"The loss counts {count}, and its examples declare {examples.counts[chosen].sum()}.")
    return loss.float() * bool(len(part))


def _end_epoch(
    model: Any, task: Task, settings: TrainingSettings, progress: Progress, checkpoints: Checkpoints
) -> None:
    progress.train_loss.append(progress.loss_sum / int(task.train.counts.sum()))
    progress.loss_sum = 0.0
    progress.validation_loss.append(_validate(model, task, settings.micro_batch))
    if not math.isfinite(progress.validation_loss[-1]):
        raise FloatingPointError("Training diverged: the validation loss is not finite. Lower the learning rate.")
    if progress.best_epoch == len(progress.validation_loss):
        weights = engine.whole_weights(model)
        if dist.get_rank() == 0:
            with storage.uploaded(checkpoints.export(progress.best_epoch)) as local:
                task.export(model.module, weights, local)
    checkpoints.save(model, progress)


@torch.no_grad()
def _validate(model: Any, task: Task, micro_batch: int) -> float:
    """The mean loss over every validation example, none dropped to make the ranks' shares equal."""
    examples, world = task.validation, dist.get_world_size()
    passes = batching.passes_per_update(len(examples), micro_batch, world)
    model.eval()
    total = torch.zeros((), device=model.device, dtype=torch.float64)
    for part in batching.share(np.arange(len(examples)), examples.lengths, passes, dist.get_rank(), world):
        total += _loss(model, task, examples, part)
    model.train()
    dist.all_reduce(total)
    return total.item() / int(examples.counts.sum())
