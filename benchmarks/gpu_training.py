"""The share of a GPU's bf16 peak that a training step uses, on random weights in layers of Llama-2 7B's shape.

PYTHONPATH=lib python benchmarks/gpu_training.py [LAYERS [PEAK_TFLOPS [WIDTH]]]

It needs no Ray and no download. A step is what one of eight workers does under llama2-7b, without activation
checkpointing or the exchange of weights: four careers, and AdamW on an eighth of the weights. The default peak is the
H100 SXM's, without sparsity.
"""

import sys
import time

import numpy as np
import torch
from transformers import AutoModelForCausalLM, LlamaConfig

from laborlens.careers.llm import packing

CAREERS, WORKERS, STEPS = 4, 8, 10


def step(model, optimizer, lengths: np.ndarray) -> float:
    """Returns its arithmetic: six operations for a weight and token, and causal attention's."""
    config, read = model.config, lengths - 1
    tokens = torch.randint(config.vocab_size, (len(lengths), lengths.max()), device=model.device)
    loss = packing.loss(model, tokens, torch.from_numpy(lengths).to(model.device), torch.ones_like(tokens).float())
    (loss / read.sum()).backward()
    optimizer.step()
    model.zero_grad()
    weights = model.num_parameters(exclude_embeddings=True)
    return 6.0 * (weights * read.sum() + config.num_hidden_layers * config.hidden_size * (read**2).sum())


if __name__ == "__main__":
    layers, peak, width = [*map(int, sys.argv[1:]), *(32, 989, 4096)[len(sys.argv) - 1 :]]
    shape = {"hidden_size": width, "intermediate_size": width * 43 // 16, "num_attention_heads": width // 128}
    with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
        config = LlamaConfig(**shape, num_hidden_layers=layers)
        model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).train()
        own = torch.zeros(model.num_parameters() // WORKERS, requires_grad=True)
    own.grad = torch.ones_like(own)
    packing.enable(model, longest=4096)
    optimizer = torch.optim.AdamW([own], 1e-5, fused=True)
    batches = np.random.default_rng(0).integers(400, 800, (2 + STEPS, CAREERS))

    def run(batches: np.ndarray) -> float:
        started, work = time.perf_counter(), sum(step(model, optimizer, lengths) for lengths in batches)
        own[0].item()  # waits for the GPU
        return work / (time.perf_counter() - started) / 1e12

    run(batches[:2])
    print(torch.cuda.get_device_name() if torch.cuda.is_available() else "No GPU: on the CPU")
    print(f"{(rate := run(batches[2:])):.2f} TFLOPS, {rate / peak:.1%} of {peak}")
