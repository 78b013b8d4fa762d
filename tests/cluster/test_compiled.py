"""What a GPU compiles, compiled for the CPU. It takes minutes and a C++ compiler, so it stands with the slow tests."""

import shutil

import numpy as np
import pytest
import tiny
import torch
import workers
from torch import nn

from laborlens.training import optimizers, packing, pretrained
from laborlens.training.packing import FastPaths, proof
from laborlens.training.settings import TrainingSettings

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="needs a C++ compiler")
CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def as_on_a_gpu(monkeypatch, caplog):
    offered = proof.candidates

    def all_but_flash(config, device, dtype, gradients, compiling):
        names = offered(config, torch.device("cuda"), torch.bfloat16, gradients, compiling)
        return [name for name in names if name != "flash"]

    monkeypatch.setattr(proof, "candidates", all_but_flash)
    yield
    assert not [record for record in caplog.get_records("call") if "failed its check" in record.getMessage()]


@pytest.mark.parametrize("kind", ["bert", "modernbert", "llama"])
def test_compiled_layers_prove_themselves_with_gradients(kind, tmp_path):
    folder = tiny.save_llama(tmp_path) if kind == "llama" else tiny.save_encoder(tmp_path, architecture=kind)

    paths = packing.prove(pretrained.load_config(folder), CPU, torch.bfloat16, longest=128, gradients=True)

    assert paths == FastPaths(packed=True, compiled=True)


def test_blockwise_attention_proves_itself(tmp_path):
    config = pretrained.load_config(tiny.save_encoder(tmp_path, architecture="modernbert", limit=256))
    assert packing.prove(config, CPU, torch.float32, longest=256, gradients=False).blockwise


def test_the_compiled_trie_scores_as_a_pass_for_each_title_does(tmp_path):
    model = workers.language_model(workers.save_language_model(tmp_path))
    windows = model.encoder.windows(workers.histories(2), np.arange(4))

    by_trie, one_by_one = ([scores for scores, _ in way(windows)] for way in (model.by_trie, model.title_by_title))

    assert packing.paths_of(model.network).compiled
    np.testing.assert_allclose(by_trie, one_by_one, atol=1e-3)


def test_the_compiled_optimiser_steps_as_the_plain_one_does():
    def weights(compiling):
        torch.manual_seed(0)
        model = nn.Linear(7, 5).bfloat16()
        optimizer = optimizers.MixedPrecisionAdamW(model, TrainingSettings(learning_rate=0.01), CPU, compiling)
        for _ in range(3):
            model(torch.ones(7).bfloat16()).sum().backward()
            optimizer.step()
        return [state["exact"] for state in optimizer.state.values()]

    torch.testing.assert_close(weights(True), weights(False))
