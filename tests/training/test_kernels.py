import copy
import platform

import pytest
import torch
from torch import nn

from laborlens.training import kernels
from laborlens.training.kernels import use_onednn


@pytest.mark.parametrize("shape", [(1,), (5,), (3, 7)])
def test_onednn_gives_the_outputs_and_gradients_of_torch(shape):
    torch.manual_seed(0)
    plain = nn.Sequential(nn.Linear(300, 500), nn.GELU(), nn.Linear(500, 400, bias=False))
    use_onednn(fast := copy.deepcopy(plain))
    inputs = torch.randn(*shape, 600)[..., ::2].requires_grad_()

    def results(model):
        outputs = model(inputs)
        return outputs, torch.autograd.grad(outputs.sin().sum(), [inputs, *model.parameters()])

    torch.testing.assert_close(results(fast), results(plain), atol=1e-4, rtol=1e-4)
    assert fast.state_dict().keys() == plain.state_dict().keys()


def operations(model):
    with torch.profiler.profile() as profile:
        model(torch.randn(4, 400)).sum().backward()
    return {event.key for event in profile.key_averages()}


@pytest.mark.skipif(platform.machine() != "x86_64", reason="oneDNN is used on x86 alone")
def test_onednn_takes_the_place_of_torchs_products():
    use_onednn(layer := nn.Linear(400, 400))

    called = operations(layer)
    assert "mkldnn::_linear_pointwise" in called and not {"aten::addmm", "aten::mm"} & called


@pytest.mark.skipif(platform.machine() != "x86_64", reason="oneDNN is used on x86 alone")
@pytest.mark.parametrize("changed", [lambda *_: torch.ops.mkldnn.no_such_call(), lambda x, w, b=None: 2 * x @ w.T])
def test_a_private_call_that_has_changed_is_not_used(changed, monkeypatch, caplog):
    monkeypatch.setattr(kernels, "_linear", changed)
    monkeypatch.setattr(kernels, "onednn_works", kernels.onednn_works.__wrapped__)

    use_onednn(layer := nn.Linear(400, 400))

    assert "aten::addmm" in operations(layer) and "oneDNN's matrix product failed its check" in caplog.text
