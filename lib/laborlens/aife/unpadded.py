"""ModernBERT on postings laid end to end. transformers pads them, and then masks its local attention densely."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional


class Pack(NamedTuple):
    # Where each posting starts, and last of all where they end.
    bounds: np.ndarray
    on_device: torch.Tensor


class Unpadded:
    """For inference. On a GPU it needs bf16, for flash attention, and compiles all that lies between the attentions."""

    def __init__(self, encoder: Any, pooling: str) -> None:
        self._encoder, self._pooling = encoder, pooling
        self._before, self._after = (
            torch.compile(part, dynamic=True, disable=encoder.device.type != "cuda") for part in (_before, _after)
        )

    def __call__(self, sequences: Sequence[np.ndarray]) -> torch.Tensor:
        """The pooled states, in fp32."""
        encoder, lengths = self._encoder, np.array(list(map(len, sequences)))
        bounds, owners = np.append(0, lengths.cumsum()), np.repeat(np.arange(len(lengths)), lengths)
        by_token = np.stack([np.concatenate(sequences), np.arange(bounds[-1]) - bounds[owners], owners])
        ids, positions, postings = torch.from_numpy(by_token).to(encoder.device)
        pack = Pack(bounds, torch.from_numpy(bounds).to(encoder.device, torch.int32))
        states = encoder.embeddings(ids)
        turns = {kind: encoder.rotary_emb(states, positions[None], kind) for kind in set(encoder.config.layer_types)}
        for layer in encoder.layers:
            reach = encoder.config.sliding_window if layer.attention_type == "sliding_attention" else -1
            attended = _attend(self._before(layer, states, *turns[layer.attention_type]), pack, reach)
            states = self._after(layer, states, attended)
        states = encoder.final_norm(states).float()
        if self._pooling == "cls":
            return states[pack.on_device[:-1]]
        totals = states.new_zeros(len(lengths), states.shape[1]).index_add_(0, postings, states)
        return totals / pack.on_device.diff()[:, None]


def _before(layer: Any, states: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """Queries, keys and values, by token and head."""
    query, key, value = layer.attn.Wqkv(layer.attn_norm(states)).unflatten(1, (3, -1, layer.attn.head_dim)).unbind(1)

    def turned(heads: torch.Tensor) -> torch.Tensor:
        first, second = (exact := heads.float()).chunk(2, -1)
        return (exact * cos[0, :, None] + torch.cat([-second, first], -1) * sin[0, :, None]).to(heads.dtype)

    return turned(query), turned(key), value


def _attend(parts: tuple[torch.Tensor, ...], pack: Pack, reach: int) -> torch.Tensor:
    """A token sees its own posting, as far as `reach` to either side, or all of it for -1."""
    longest = int(np.diff(pack.bounds).max())
    if parts[0].is_cuda:
        from torch.nn.attention.varlen import varlen_attn

        return varlen_attn(*parts, pack.on_device, pack.on_device, longest, longest, window_size=(reach, reach))
    near = None if reach < 0 else torch.ones(longest, longest, dtype=torch.bool).triu(-reach).tril(reach)
    attended = []
    for start, stop in pairwise(pack.bounds):
        own = (part[None, start:stop].transpose(1, 2) for part in parts)
        mask = None if near is None else near[: stop - start, : stop - start]
        attended.append(functional.scaled_dot_product_attention(*own, mask)[0].transpose(0, 1))
    return torch.cat(attended)


def _after(layer: Any, states: torch.Tensor, attended: torch.Tensor) -> torch.Tensor:
    states = states + layer.attn.Wo(attended.flatten(1))
    return states + layer.mlp(layer.mlp_norm(states))
