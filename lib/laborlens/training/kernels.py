"""Products of matrices in fp32 on a CPU. torch's go to MKL, which leaves AVX-512 unused on AMD's processors."""

import platform
from functools import cache, partial
from typing import Any

import torch
from torch import nn

from laborlens.training.fallback import succeeds

# A smaller layer gains less than the detour costs.
_LEAST_WEIGHTS = 2**17


def use_onednn(model: nn.Module) -> None:
    """About twice as fast there, and alike elsewhere. Layers on a GPU or in bf16 are left as they are."""
    for layer in model.modules():
        is_large = type(layer) is nn.Linear and layer.weight.numel() >= _LEAST_WEIGHTS
        if is_large and layer.weight.is_cpu and layer.weight.dtype == torch.float32 and onednn_works():
            layer.forward = partial(_forward, layer)


@cache
def onednn_works() -> bool:
    """The call is private to torch, so any version may change it."""
    is_offered = platform.machine() == "x86_64" and torch.backends.mkldnn.is_available()
    return is_offered and succeeds("oneDNN's matrix product", _check)


@torch.inference_mode(False)
@torch.enable_grad()
def _check() -> None:
    operands = [torch.arange(rows * 7.0).cos().view(rows, 7).requires_grad_() for rows in (3, 5)]
    operands.append(torch.arange(5.0, requires_grad=True))

    def results(linear: Any) -> tuple[torch.Tensor, ...]:
        outputs = linear(*operands)
        return outputs, *torch.autograd.grad(outputs.sin().sum(), operands)

    torch.testing.assert_close(results(_Linear.apply), results(nn.functional.linear))


def _forward(layer: nn.Linear, inputs: torch.Tensor) -> torch.Tensor:
    if torch.is_autocast_enabled("cpu"):
        return nn.Linear.forward(layer, inputs)
    return _Linear.apply(inputs, layer.weight, layer.bias)


def _linear(inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
        context.save_for_backward(inputs, weight)
        return _linear(inputs, weight, bias)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        inputs, weight = context.saved_tensors
        rows = gradient.reshape(-1, len(weight))
        of_weight = _linear(rows.T, inputs.reshape(len(rows), -1).T)
        return _linear(gradient, weight.T), of_weight, rows.sum(0) if context.needs_input_grad[2] else None
