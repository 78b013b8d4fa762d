"""Transformers on sequences laid end to end, in training and inference alike.

`prove` finds the fast paths that work for an architecture on this machine, and `enable` puts a model on them.
`model_inputs` and `by_token` then run a `Pack` through any model, padding it for one that is not packed.
"""

from laborlens.training.packing.attention import Attention
from laborlens.training.packing.models import by_token, class_logits, enable, model_inputs, paths_of, token_states
from laborlens.training.packing.pack import Pack
from laborlens.training.packing.paths import FastPaths
from laborlens.training.packing.proof import prove

__all__ = [
    "Attention",
    "FastPaths",
    "Pack",
    "by_token",
    "class_logits",
    "enable",
    "model_inputs",
    "paths_of",
    "prove",
    "token_states",
]
