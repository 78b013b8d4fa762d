"""Fine-tuning all of a language model's weights on careers."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch.nn import functional
from transformers import AutoModelForCausalLM, AutoTokenizer

from laborlens.careers.llm import packing
from laborlens.careers.llm.network import read
from laborlens.runtime.models import Pretrained
from laborlens.training.batching import padded
from laborlens.training.settings import Precision
from laborlens.training.task import Batch, Examples, Task


def task(
    train: pd.DataFrame,
    validation: pd.DataFrame,
    windows: pd.DataFrame,
    base: Pretrained,
    all_tokens: bool,
    checkpointing: bool,
    precision: Precision,
) -> Task:
    """`windows` holds each person's tokens. Validation's loss is per title, so its exponential is the perplexity."""

    def build() -> torch.nn.Module:
        dtype = torch.bfloat16 if precision == "bf16" else torch.float32
        model = AutoModelForCausalLM.from_pretrained(**base.loading(), dtype=dtype, use_safetensors=True)
        packing.enable(model, windows.tokens.map(len).max())
        if checkpointing:
            # The other variant finds ZeRO-3's weights released when it recomputes.
            model.gradient_checkpointing_enable({"use_reentrant": True})
        return model

    def export(model: Any, weights: dict[str, torch.Tensor], folder: Path) -> None:
        model.save_pretrained(folder, state_dict=weights)
        AutoTokenizer.from_pretrained(**base.loading()).save_pretrained(folder)

    return Task(build, _examples(train, windows, all_tokens), _examples(validation, windows, False), _loss, export)


def _examples(histories: pd.DataFrame, windows: pd.DataFrame, all_tokens: bool) -> Examples:
    firsts = histories.loc[histories.position == 0, ["person"]].reset_index(names="first_row")
    chosen = list(firsts.merge(windows, on="person").itertuples())
    record_weights = histories.weight.to_numpy(np.float32)
    lengths = np.array([len(window.tokens) for window in chosen])
    counts = lengths - 1 if all_tokens else np.array([len(window.starts) for window in chosen])

    def weights(window: Any) -> np.ndarray:
        """Each token's weight is its record's, and -1 if it is not learnt."""
        places = np.arange(len(window.tokens))
        record = np.searchsorted(window.ends, places, side="right")
        is_learnt = places >= (1 if all_tokens else window.starts[record])
        return np.where(is_learnt, record_weights[window.first_row + window.positions[record]], -1)

    def batch(indices: np.ndarray) -> Batch:
        tokens, real = padded([chosen[index].tokens for index in indices], 0)
        weight = np.full(tokens.shape, -1, np.float32)
        weight[real > 0] = np.concatenate([weights(chosen[index]) for index in indices])
        arrays = {"tokens": tokens, "weight": weight, "lengths": lengths[indices], "counts": counts[indices]}
        return {name: torch.from_numpy(values) for name, values in arrays.items()}

    return Examples(lengths, counts, batch)


def _loss(model: torch.nn.Module, batch: Batch) -> tuple[torch.Tensor, int]:
    tokens, count = batch["tokens"], int(batch["counts"].sum())
    if packing.is_enabled(model):
        return packing.loss(model, tokens, batch["lengths"], batch["weight"]), count
    weights = batch["weight"][:, 1:]
    is_learnt = weights >= 0
    logits = read(model, tokens[:, :-1], is_learnt).logits
    losses = functional.cross_entropy(logits.float(), tokens[:, 1:][is_learnt], reduction="none")
    return losses @ weights[is_learnt], count
