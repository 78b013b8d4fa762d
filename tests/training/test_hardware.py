from types import SimpleNamespace

import pytest
import torch

from laborlens.runtime.errors import UserError
from laborlens.training import hardware


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a torch that sees no card")
def test_a_card_that_torch_cannot_use_is_named_with_the_cure():
    with pytest.raises(UserError, match=r"cannot train on .* Install a driver and a torch that suit the card"):
        hardware.examine("gpu", ["bf16"])


@pytest.mark.parametrize(
    ("name", "capability", "message"),
    [("Tesla T4", (7, 5), "bf16 needs an A100.* Tesla T4. Set precision=fp32"), ("A100", (8, 0), "fp8 needs an L4")],
)
def test_a_card_without_the_precision_is_refused(name, capability, message, monkeypatch):
    card = SimpleNamespace(name=name, major=capability[0], minor=capability[1])
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)

    with pytest.raises(UserError, match=message):
        hardware.examine("gpu", ["bf16", "fp8"])
