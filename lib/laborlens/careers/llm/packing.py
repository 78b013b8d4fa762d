"""A training pass over careers laid end to end: no padding, no attention across them, and no full logits."""

from typing import Any

import torch
from transformers import AttentionInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from laborlens.careers.llm.network import shares_history

# Their logits are the output layer's, as it gives them. Others scale or cap theirs.
_PLAIN_LOGITS = {"gpt2", "llama", "mistral", "olmo2", "phi3", "qwen2", "qwen3", "smollm3"}
_ATTENTION = "within_careers"
LOGITS_AT_ONCE = 2**24


def enable(model: Any, longest: int) -> None:
    """Where the model's architecture allows it."""
    if model.config.model_type in _PLAIN_LOGITS and shares_history(model, longest):
        AttentionInterface.register(_ATTENTION, _within_careers)
        model.set_attn_implementation(_ATTENTION)


def is_enabled(model: Any) -> bool:
    # A DeepSpeed engine has a config of its own.
    return getattr(model, "module", model).config._attn_implementation == _ATTENTION


def loss(model: Any, tokens: torch.Tensor, lengths: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    """The weighted sum of the cross-entropies of padded rows of tokens. A token of negative weight is not learnt."""
    places = torch.arange(tokens.shape[1] - 1, device=tokens.device).expand(len(tokens), -1)
    is_read = places < lengths[:, None] - 1
    targets, weights = tokens[:, 1:][is_read], weights[:, 1:][is_read]
    learnt = torch.nonzero(weights >= 0)[:, 0]
    head = model.get_output_embeddings()
    # In the output layer's place, since only inside its call has ZeRO-3 gathered its weight.
    head.forward = lambda hidden: _CrossEntropy.apply(
        hidden[0, learnt], head.weight, targets[learnt], weights[learnt], torch.is_grad_enabled()
    )
    try:
        inputs = {"input_ids": tokens[:, :-1][is_read][None], "position_ids": places[is_read][None]}
        return model(**inputs, use_cache=False, career_lengths=(lengths - 1).tolist()).logits
    finally:
        del head.forward


def _within_careers(
    module: Any, query: Any, key: Any, value: Any, mask: None, career_lengths: list[int], **options: Any
) -> tuple[torch.Tensor, None]:
    """Each career needs no mask but the causal one, which on a GPU is flash attention."""
    careers = zip(*(part.split(career_lengths, 2) for part in (query, key, value)), strict=True)
    return torch.cat([sdpa_attention_forward(module, *career, None, **options)[0] for career in careers], 1), None


class _CrossEntropy(torch.autograd.Function):
    """Takes the gradients while a few rows' logits are at hand, so that none is kept or computed twice."""

    @staticmethod
    def forward(context: Any, hidden: Any, matrix: Any, targets: Any, weights: Any, is_training: bool) -> torch.Tensor:
        total = weights.new_zeros(())
        if is_training:
            context.gradients = torch.empty_like(hidden), torch.zeros_like(matrix, dtype=torch.float32)
        step = max(256, LOGITS_AT_ONCE // len(matrix))
        for rows in (slice(start, start + step) for start in range(0, len(hidden), step)):
            logs = (hidden[rows] @ matrix.T).log_softmax(-1, dtype=torch.float32)
            observed = torch.arange(len(logs), device=logs.device), targets[rows]
            total -= logs[observed] @ weights[rows]
            if is_training:
                errors = logs.exp_()
                errors[observed] -= 1
                errors = errors.mul_(weights[rows, None]).to(hidden.dtype)
                context.gradients[0][rows] = errors @ matrix
                context.gradients[1].add_(errors.T @ hidden[rows])
        return total

    @staticmethod
    def backward(context: Any, scale: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        of_hidden, of_matrix = context.gradients
        del context.gradients
        return of_hidden.mul_(scale), of_matrix.mul_(scale).to(of_hidden.dtype), None, None, None
