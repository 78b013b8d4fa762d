"""Score postings with a trained student."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch

from laborlens.aife import student
from laborlens.runtime.schemas import TASKS
from laborlens.runtime.settings import Device
from laborlens.training.batching import by_token_budget
from laborlens.training.settings import Precision


class Scorer:
    def __init__(self, folder: Path, device: Device, precision: Precision, token_budget: int) -> None:
        self._device = torch.device("cuda" if device == "gpu" else "cpu")
        model, self._tokens = student.load(folder, torch.bfloat16 if precision == "bf16" else torch.float32)
        self._model = model.to(self._device)
        self._token_budget = token_budget
        self.token_limit = self._tokens.limit

    @torch.inference_mode()
    def __call__(
        self, titles: Sequence[str | None], texts: Sequence[str], cut: int | None = None
    ) -> dict[str, pa.Array]:
        """Columns of the raw_scores table, in the postings' order. Embeddings have unit length."""
        sequences, lengths = self._tokens.encode(titles, texts, cut)
        width = self._model.encoder.config.hidden_size
        raw = torch.empty(len(texts), device=self._device)
        probabilities = torch.empty(len(texts), len(TASKS), device=self._device)
        embeddings = torch.empty(len(texts), width, device=self._device, dtype=torch.float16)
        for indices in by_token_budget(np.array(list(map(len, sequences)), np.int64), self._token_budget):
            batch = self._tokens.batch([sequences[index] for index in indices])
            scores, logits, pooled = self._model(**{name: tensor.to(self._device) for name, tensor in batch.items()})
            raw[indices] = scores
            probabilities[indices] = logits.softmax(-1)
            embeddings[indices] = torch.nn.functional.normalize(pooled, dim=-1).half()
        if not raw.isfinite().all():
            raise FloatingPointError("The student gave a score that is not finite.")
        offsets = np.arange(len(texts) + 1, dtype=np.int32) * width
        return {
            "raw": pa.array(raw.cpu().numpy()),
            **{f"p_{task}": pa.array(probabilities[:, n].cpu().numpy()) for n, task in enumerate(TASKS)},
            "tokens": pa.array(lengths),
            "embedding": pa.ListArray.from_arrays(offsets, pa.array(embeddings.cpu().numpy().ravel())),
        }
