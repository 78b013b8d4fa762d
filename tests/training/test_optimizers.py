import copy

import torch
from torch import nn

from laborlens.training import optimizers
from laborlens.training.settings import TrainingSettings

CPU = torch.device("cpu")
SETTINGS = TrainingSettings(learning_rate=1e-3, weight_decay=0.5, beta2=0.9)


def stepped(optimizer, model, gradients):
    for weight, gradient in zip(model.parameters(), gradients, strict=True):
        weight.grad = gradient.to(weight.dtype)
    optimizers.clip_next_step(optimizer, optimizers.squared_norm(gradients, CPU), max_norm=1.0)
    optimizer.step()


def test_mixed_precision_follows_torchs_adamw_with_clipping():
    torch.manual_seed(0)
    rounded = nn.Linear(20, 30).bfloat16()
    plain = copy.deepcopy(rounded).float()
    ours, theirs = optimizers.MixedPrecisionAdamW(rounded, SETTINGS, CPU, False), optimizers.adamw(plain, SETTINGS)

    for size in (1, 0.001, 5, 0.01) * 5:
        gradients = [(size * torch.randn_like(weight)) for weight in rounded.parameters()]
        stepped(ours, rounded, gradients)
        for weight, gradient in zip(plain.parameters(), gradients, strict=True):
            weight.grad = gradient.float()
        nn.utils.clip_grad_norm_(plain.parameters(), 1.0)
        theirs.step()

    for weight, expected in zip(rounded.parameters(), plain.parameters(), strict=True):
        exact = ours.state[weight]["exact"].view_as(weight)
        torch.testing.assert_close(exact, expected.detach(), atol=1e-6, rtol=0)
        assert torch.equal(weight, exact.bfloat16())


def test_an_update_that_overflows_is_skipped():
    rounded, plain = nn.Linear(2, 2).bfloat16(), nn.Linear(2, 2)
    for model, optimizer in [
        (rounded, optimizers.MixedPrecisionAdamW(rounded, SETTINGS, CPU, False)),
        (plain, optimizers.adamw(plain, SETTINGS)),
    ]:
        stepped(optimizer, model, [torch.ones(2, 2), torch.ones(2)])
        before = copy.deepcopy((model.state_dict(), list(optimizer.state.values())))

        stepped(optimizer, model, [torch.ones(2, 2), torch.tensor([torch.inf, torch.nan])])

        torch.testing.assert_close((model.state_dict(), list(optimizer.state.values())), before, atol=0, rtol=0)
