"""All that the training loop knows of a model."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

Batch = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Examples:
    # Tokens in each example. Similar lengths share a forward pass.
    lengths: np.ndarray
    # What each example adds to the loss's count: 1 for a label, or its number of target tokens.
    # Knowing it ahead lets every rank divide by the count of the whole update without a second pass.
    counts: np.ndarray
    batch: Callable[[np.ndarray], Batch]

    def __len__(self) -> int:
        return len(self.lengths)


@dataclass(frozen=True)
class Task:
    build: Callable[[], torch.nn.Module]
    train: Examples
    validation: Examples
    # The sum of a batch's losses, and how many were summed.
    loss: Callable[[torch.nn.Module, Batch], tuple[torch.Tensor, int]]
    # Writes a `from_pretrained` folder. The weights come apart, since ZeRO-3 leaves the model's own empty.
    export: Callable[[torch.nn.Module, dict[str, torch.Tensor], Path], None]
