"""Scoring with ModernBERT-large's shape and random weights, against a padded transformers loop. Both are in bf16.

PYTHONPATH=lib python benchmarks/gpu_scoring.py [POSTINGS [LAYERS]]

It needs no Ray and no download. Lengths are log-normal with a mean of 500 tokens. Neither side's time has tokenising
in it, nor a first pass, which compiles.
"""

import sys
import time

import numpy as np
import torch
from transformers import ModernBertConfig, ModernBertModel

from laborlens.aife.unpadded import Unpadded
from laborlens.training.batching import by_token_budget, padded

BUDGET, BATCH = 65536, 32


def padded_loop(encoder, sequences) -> torch.Tensor:
    pooled = []
    for start in range(0, len(sequences), BATCH):
        ids, mask = (torch.from_numpy(part).to(encoder.device) for part in padded(sequences[start : start + BATCH], 0))
        states = encoder(input_ids=ids, attention_mask=mask).last_hidden_state
        pooled.append((states * mask[..., None]).sum(1, dtype=torch.float32) / mask.sum(1, keepdim=True))
    return torch.cat(pooled).cpu()


def unpadded_loop(pool, sequences) -> torch.Tensor:
    batches = list(by_token_budget(np.array(list(map(len, sequences))), BUDGET))
    pooled = torch.cat([pool([sequences[index] for index in batch]) for batch in batches])
    return pooled.cpu()[np.concatenate(batches).argsort()]


def timed(loop, model, sequences) -> tuple[torch.Tensor, float]:
    loop(model, sequences[:512])
    started = time.perf_counter()
    return loop(model, sequences), 1000 * (time.perf_counter() - started) / len(sequences)


if __name__ == "__main__":
    postings, layers = [*map(int, sys.argv[1:]), *(4096, 28)[len(sys.argv) - 1 :]]
    config = ModernBertConfig(
        hidden_size=1024, intermediate_size=2624, num_attention_heads=16, num_hidden_layers=layers
    )
    device = "cuda" if torch.cuda.is_available() else "cpu"
    encoder = ModernBertModel(config).to(device, torch.bfloat16 if device == "cuda" else torch.float32).eval()
    rng = np.random.default_rng(0)
    lengths = rng.lognormal(np.log(500) - 0.6**2 / 2, 0.6, postings).clip(8, 8192).astype(int)
    sequences = [rng.integers(0, 50_000, length) for length in lengths]
    with torch.inference_mode():
        theirs, slow = timed(padded_loop, encoder, sequences)
        ours, fast = timed(unpadded_loop, Unpadded(encoder, "mean"), sequences)
    print(torch.cuda.get_device_name() if device == "cuda" else "No GPU: in fp32 on the CPU")
    print(f"{fast:.2f} ms for a posting of {lengths.mean():.0f} tokens, {slow / fast:.2f} times as fast as padded")
    print(f"least cosine between the two: {torch.cosine_similarity(ours, theirs).min():.5f}")
