"""The student: an encoder with a head for the score and one for the task class."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import nn
from transformers import AutoConfig, AutoModel, AutoTokenizer

from laborlens.runtime.models import Pretrained
from laborlens.runtime.schemas import TASKS
from laborlens.training.batching import padded

FORMAT_VERSION = 1
# The head predicts in these units about the middle of the usual scores, so it starts near its target.
_CENTRE, _SPREAD = 2.5, 2.5


class Student(nn.Module):
    def __init__(self, encoder: nn.Module, pooling: str) -> None:
        super().__init__()
        width = encoder.config.hidden_size
        # Never used, and under ZeRO a parameter with no gradient stalls the others.
        if getattr(encoder, "pooler", None) is not None:
            encoder.pooler = None
        self.encoder = encoder
        self.pooling = pooling
        self.score = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.Linear(width, 1))
        self.task = nn.Linear(width, len(TASKS))

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """Scores, task logits and embeddings, all in fp32."""
        pooled = self.pooled(input_ids, attention_mask)
        return *self.heads(pooled), pooled

    def pooled(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        states = self.encoder(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
        if self.pooling == "cls":
            return states[:, 0].float()
        return (states * attention_mask[..., None]).sum(1, dtype=torch.float32) / attention_mask.sum(1, keepdim=True)

    def heads(self, pooled: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        features = pooled.to(self.task.weight.dtype)
        return _CENTRE + _SPREAD * self.score(features)[:, 0].float(), self.task(features).float()


class Tokens:
    """Turns postings into token ids, cut only at the encoder's own limit."""

    def __init__(self, **location: str) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(**location)
        config = AutoConfig.from_pretrained(**location)
        # RoBERTa's positions start after the padding index.
        reserved = 2 if "roberta" in config.model_type or config.model_type in ("camembert", "mpnet") else 0
        self.limit = getattr(config, "max_position_embeddings", self.tokenizer.model_max_length) - reserved
        self._closing = int(self.tokenizer("")["input_ids"][-1:] != [])

    def encode(
        self, titles: Sequence[str | None], texts: Sequence[str], cut: int | None = None
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """The ids, and each posting's length before any cut."""
        sequences, lengths, limit = [], [], min(cut or self.limit, self.limit)
        for start in range(0, len(texts), 256):
            pairs = zip(titles[start : start + 256], texts[start : start + 256], strict=True)
            documents = [f"{title}\n{text}" if title else text for title, text in pairs]
            # A posting that spells out "[SEP]" means the letters.
            for ids in self.tokenizer(documents, split_special_tokens=True, verbose=False)["input_ids"]:
                lengths.append(len(ids))
                if len(ids) > limit:
                    ids = ids[: limit - self._closing] + ids[len(ids) - self._closing :]
                sequences.append(np.array(ids, dtype=np.int32))
        return sequences, np.array(lengths, dtype=np.int64)

    def batch(self, sequences: Sequence[Any]) -> dict[str, torch.Tensor]:
        ids, mask = padded(sequences, self.tokenizer.pad_token_id or 0)
        return {"input_ids": torch.from_numpy(ids), "attention_mask": torch.from_numpy(mask)}


def build(pretrained: Pretrained, pooling: str, dropout: float, seed: int) -> Student:
    config = AutoConfig.from_pretrained(**pretrained.loading())
    config.update(
        {name: dropout for name, rate in config.to_dict().items() if "dropout" in name and type(rate) is float}
    )
    encoder = AutoModel.from_pretrained(
        **pretrained.loading(), config=config, dtype=torch.float32, use_safetensors=True
    )
    # Loading draws other random numbers under ZeRO-3, and the heads must start the same.
    torch.manual_seed(seed)
    return Student(encoder, pooling)


def save(
    student: Student, weights: dict[str, torch.Tensor], tokens: Tokens, about: dict[str, Any], folder: Path
) -> None:
    """The encoder as a plain `from_pretrained` folder, with the heads and their description beside it."""
    encoder = {name.removeprefix("encoder."): tensor for name, tensor in weights.items() if name.startswith("encoder.")}
    # After ZeRO-3 the "original format" would give BERT's layer norms their TensorFlow names.
    student.encoder.save_pretrained(folder, state_dict=encoder, save_original_format=False)
    tokens.tokenizer.save_pretrained(folder)
    heads = {name: tensor for name, tensor in weights.items() if not name.startswith("encoder.")}
    save_file(heads, folder / "heads.safetensors")
    description = {"format": FORMAT_VERSION, "pooling": student.pooling, "tasks": TASKS, "token_limit": tokens.limit}
    (folder / "student.json").write_text(json.dumps(description | about, indent=1))


def load(folder: Path, dtype: torch.dtype) -> tuple[Student, Tokens]:
    """The heads stay in fp32: bf16 would round scores to steps of 0.03."""
    encoder = AutoModel.from_pretrained(folder, dtype=dtype, use_safetensors=True)
    student = Student(encoder, json.loads((folder / "student.json").read_text())["pooling"])
    heads = load_file(folder / "heads.safetensors")
    for name in ("score", "task"):
        own = {key.partition(".")[2]: tensor for key, tensor in heads.items() if key.startswith(f"{name}.")}
        getattr(student, name).load_state_dict(own)
    return student.eval(), Tokens(pretrained_model_name_or_path=str(folder))
