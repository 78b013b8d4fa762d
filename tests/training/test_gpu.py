"""The GPU paths, with no Ray, so that they run on a bare machine with one card."""

import json

import numpy as np
import pytest
import tiny
import torch
from upath import UPath

from laborlens.aife.scorer import RANGES, Scorer
from laborlens.training import setup
from laborlens.training.loop import fit
from laborlens.training.packing import FastPaths
from laborlens.training.settings import TrainingSettings
from laborlens.training.trainer import Trainer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def losses(folder):
    return json.loads((folder / "training.json").read_text())["validation_loss"]


@pytest.mark.parametrize("zero", [0, 1, 2, 3])
@pytest.mark.parametrize("kind", ["modernbert", "llama"])
def test_bf16_follows_fp32_and_resumes(one_gpu_rank, kind, zero, tmp_path):
    if kind == "llama":
        task = tiny.llama_task(tiny.save_llama(tmp_path / "base"), train=100)
    else:
        task = tiny.encoder_task(tiny.save_encoder(tmp_path / "base", architecture=kind), train=100)
    settings = TrainingSettings(
        epochs=3, batch_size=12, micro_batch=4, learning_rate=2e-3, zero=zero, checkpoint_steps=2
    )

    fit(task, settings, "bf16", 0, UPath(tmp_path / "whole"))
    with pytest.raises(tiny.Interrupted):
        fit(tiny.interrupted(task, after=40)[0], settings, "bf16", 0, UPath(tmp_path / "resumed"))
    fit(task, settings, "bf16", 0, UPath(tmp_path / "resumed"))

    whole = losses(tmp_path / "whole")
    assert whole[-1] < whole[0]
    assert whole[-1] == pytest.approx(tiny.train_plainly(task, settings, tmp_path / "plain"), rel=0.05)
    assert losses(tmp_path / "resumed") == pytest.approx(whole, rel=1e-3)


def test_bf16_scores_on_the_gpu_match_fp32_on_the_cpu(tmp_path, caplog):
    task = tiny.encoder_task(tiny.save_encoder(tmp_path / "base", architecture="modernbert"), train=200)
    tiny.train_plainly(task, TrainingSettings(learning_rate=2e-3, batch_size=8), tmp_path / "student")
    texts = tiny.labels(100, seed=2).text.tolist()

    scorer = Scorer(tmp_path / "student", "gpu", "bf16", 1024)
    on_gpu = scorer([None] * 100, texts)
    on_cpu = Scorer(tmp_path / "student", "cpu", "fp32", 256)([None] * 100, texts)

    assert "failed its check" not in caplog.text
    assert scorer.paths == FastPaths(packed=True, flash=True, compiled=True, blockwise=True)
    assert np.std(on_cpu["raw"].to_numpy()) > 1
    np.testing.assert_allclose(on_gpu["raw"], on_cpu["raw"], atol=0.15)


@pytest.mark.skipif(torch.cuda.is_available() and torch.cuda.get_device_capability() < (8, 9), reason="needs fp8")
def test_fp8_scores_alike_and_owes_nothing_to_its_batch(tmp_path):
    task = tiny.encoder_task(tiny.save_encoder(tmp_path / "base", architecture="modernbert"), train=200)
    tiny.train_plainly(task, TrainingSettings(learning_rate=2e-3, batch_size=8), tmp_path / "student")
    asked = [None] * 100, tiny.labels(100, seed=2).text.tolist()
    exact = Scorer(tmp_path / "student", "gpu", "bf16", 1024, compiling=False)
    (tmp_path / "student" / RANGES).write_bytes(exact.input_ranges([None] * 100, tiny.labels(100).text.tolist()))

    together, apart = (Scorer(tmp_path / "student", "gpu", "fp8", budget)(*asked)["raw"] for budget in (1024, 64))

    assert np.corrcoef(together, exact(*asked)["raw"])[0, 1] > 0.998
    np.testing.assert_allclose(together, apart, atol=1e-4)


@pytest.mark.parametrize("zero", [0, 2])
@pytest.mark.parametrize("kind", ["bert", "modernbert", "llama"])
def test_every_fast_path_is_taken_and_no_update_waits_for_the_card(one_gpu_rank, kind, zero, tmp_path):
    if kind == "llama":
        task = tiny.llama_task(tiny.save_llama(tmp_path))
    else:
        task = tiny.encoder_task(tiny.save_encoder(tmp_path, architecture=kind))
    settings = TrainingSettings(zero=zero)
    agreed = setup.agree(task, settings, "bf16")
    trainer = Trainer(task, settings, "bf16", agreed)
    first, second = trainer.prepared([np.arange(12)] * 2)
    before = trainer.learn(first, 1e-3)

    torch.cuda.set_sync_debug_mode("error")
    try:
        after = trainer.learn(second, 1e-3)
    finally:
        torch.cuda.set_sync_debug_mode("default")

    assert agreed.paths == FastPaths(packed=True, flash=True, compiled=True) and after < before
