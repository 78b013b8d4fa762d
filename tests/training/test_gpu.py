"""The GPU paths, with no Ray, so that they run on a bare machine with one card."""

import json

import numpy as np
import pytest
import tiny
import torch
from upath import UPath

from laborlens.aife.scorer import Scorer
from laborlens.training.loop import fit
from laborlens.training.settings import TrainingSettings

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
        fit(tiny.interrupted(task, after=45)[0], settings, "bf16", 0, UPath(tmp_path / "resumed"))
    fit(task, settings, "bf16", 0, UPath(tmp_path / "resumed"))

    whole = losses(tmp_path / "whole")
    assert whole[-1] < whole[0]
    assert whole[-1] == pytest.approx(tiny.train_plainly(task, settings, tmp_path / "plain"), rel=0.05)
    assert losses(tmp_path / "resumed") == pytest.approx(whole, rel=1e-3)


def test_bf16_scores_on_the_gpu_match_fp32_on_the_cpu(tmp_path, caplog):
    task = tiny.encoder_task(tiny.save_encoder(tmp_path / "base", architecture="modernbert"), train=200)
    tiny.train_plainly(task, TrainingSettings(learning_rate=2e-3, batch_size=8), tmp_path / "student")
    texts = tiny.labels(100, seed=2).text.tolist()

    on_gpu = Scorer(tmp_path / "student", "gpu", "bf16", 256)([None] * 100, texts)
    on_cpu = Scorer(tmp_path / "student", "cpu", "fp32", 256)([None] * 100, texts)

    assert "Scoring with padding" not in caplog.text
    assert np.std(on_cpu["raw"].to_numpy()) > 1
    np.testing.assert_allclose(on_gpu["raw"], on_cpu["raw"], atol=0.15)
