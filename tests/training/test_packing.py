"""Packed models against those that transformers made, and the checks that guard each fast path."""

import copy
from itertools import pairwise

import numpy as np
import pytest
import torch
from torch.nn import functional
from torch.nn.attention.flex_attention import flex_attention
from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification

from laborlens.training import packing
from laborlens.training.packing import FastPaths, Pack, attention, layers, proof

CPU = torch.device("cpu")
# Large weights, so that what a token sees makes a difference.
SIZE = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 4, "initializer_range": 0.2}
TOKENS = {"vocab_size": 99, "pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2}
GROUPED = {"intermediate_size": 48, "num_key_value_heads": 2}
ARCHITECTURES = {
    "bert": {"intermediate_size": 48},
    "xlm-roberta": {"intermediate_size": 48},
    "distilbert": {"hidden_dim": 48},
    "modernbert": {"intermediate_size": 48, "local_attention": 8, "cls_token_id": 0, "sep_token_id": 2},
    "llama": GROUPED,
    "mistral": GROUPED,
    "qwen2": GROUPED,
    "qwen3": GROUPED | {"head_dim": 16},
    "phi3": GROUPED,
    "gpt2": {},
}
SEQUENCES = [np.random.default_rng(length).integers(3, 99, length) for length in (3, 40, 1, 6, 17)]


def config_of(architecture, **changes):
    return AutoConfig.for_model(architecture, **SIZE | TOKENS | ARCHITECTURES.get(architecture, {}) | changes)


def pair(auto_class, architecture):
    """The plain model, and a copy on the paths that it proves."""
    torch.manual_seed(0)
    plain = auto_class.from_config(config_of(architecture)).eval()
    fast = copy.deepcopy(plain)
    packing.enable(fast, packing.prove(plain.config, CPU, torch.float32, longest=64, gradients=True))
    return plain, fast


def with_gradients(model, outputs):
    outputs.sin().sum().backward()
    return outputs, {name: each.grad for name, each in model.named_parameters() if each.grad is not None}


@pytest.mark.parametrize("architecture", [*ARCHITECTURES, "mpnet"])
def test_a_pack_gives_the_states_and_gradients_of_each_sequence_alone(architecture):
    plain, fast = pair(AutoModel, architecture)
    alone = torch.cat([plain(torch.tensor(sequence)[None]).last_hidden_state[0] for sequence in SEQUENCES])

    found = with_gradients(fast, packing.token_states(fast, Pack.of(SEQUENCES)))

    assert packing.paths_of(fast).packed == (architecture != "mpnet")
    torch.testing.assert_close(found, with_gradients(plain, alone), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("architecture", [*ARCHITECTURES, "mpnet"])
def test_every_head_classifies_a_pack_as_it_does_each_sequence(architecture):
    plain, fast = pair(AutoModelForSequenceClassification, architecture)
    alone = torch.cat([plain(torch.tensor(sequence)[None]).logits for sequence in SEQUENCES])

    found = with_gradients(fast, packing.class_logits(fast, Pack.of(SEQUENCES)))

    torch.testing.assert_close(found, with_gradients(plain, alone), atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("architecture", ["bert", "modernbert", "llama"])
def test_a_layer_attends_once_and_multiplies_no_padding(architecture):
    _, fast = pair(AutoModel, architecture)
    with torch.profiler.profile(record_shapes=True) as profile, torch.no_grad():
        packing.token_states(fast, Pack.of(SEQUENCES))

    names = [event.name for event in profile.events()]
    rows = {event.input_shapes[0][0] for event in profile.events() if event.name == "aten::linear"}
    # One row is the first token, for BERT's pooler.
    assert names.count("aten::scaled_dot_product_attention") == 3 and rows - {1} == {67}


def test_pooling():
    pack, states = Pack.of([[5, 5, 5], [5], [5, 5]]), torch.arange(6.0)[:, None]
    assert pack.pooled(states, "mean")[:, 0].tolist() == [1, 3, 4.5]
    assert pack.pooled(states, "cls")[:, 0].tolist() == [0, 3, 4]


def test_a_sliding_window_shorter_than_the_texts_is_left_to_padding(caplog):
    config = config_of("mistral", sliding_window=16)

    assert packing.prove(config, CPU, torch.float32, longest=16, gradients=True).packed and not caplog.text
    assert not packing.prove(config, CPU, torch.float32, longest=17, gradients=True).packed
    assert "runs on padded rows" in caplog.text


class _WrongBackwards(torch.autograd.Function):
    @staticmethod
    def forward(context, values):
        return values.clone()

    @staticmethod
    def backward(context, gradient):
        return 0.7 * gradient


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_path_whose_gradients_alone_are_wrong_is_refused(dtype, monkeypatch, caplog):
    config, gate = config_of("llama"), layers.silu_gate
    assert packing.prove(config, CPU, dtype, 256, gradients=True).packed
    monkeypatch.setattr(layers, "silu_gate", lambda *inputs: _WrongBackwards.apply(gate(*inputs)))

    assert packing.prove(config, CPU, dtype, 256, gradients=False).packed
    assert packing.prove(config, CPU, dtype, 256, gradients=True) == FastPaths()
    assert "Packing failed its check" in caplog.text and "off in the gradient of" in caplog.text


def test_a_path_that_cannot_run_is_dropped_and_the_others_stay(monkeypatch, caplog):
    # A CPU has no flash attention.
    monkeypatch.setattr(proof, "candidates", lambda *_: ["packed", "flash"])

    assert packing.prove(config_of("llama"), CPU, torch.bfloat16, 256, gradients=True) == FastPaths(packed=True)
    assert "Flash attention failed its check and is off" in caplog.text


def test_the_proof_draws_none_of_the_callers_random_numbers():
    before = torch.get_rng_state()
    packing.prove(config_of("bert"), CPU, torch.float32, 64, gradients=True)
    assert torch.equal(torch.get_rng_state(), before)


def flash_by_its_documentation(query, key, value, bounds, _, longest, __, is_causal, scale, window, *options):
    """The kernel under `varlen_attn`, which only a GPU has. A side of the window at -1 is open."""
    assert query.dtype == key.dtype == value.dtype
    assert bounds.dtype == torch.int32 and longest == bounds.diff().max()
    attended = []
    for start, stop in pairwise(bounds.tolist()):
        left, right = (stop if side < 0 else side for side in window)
        sees = torch.ones(stop - start, stop - start, dtype=torch.bool).triu(-left).tril(right)
        own = (part[start:stop].transpose(0, 1) for part in (query, key, value))
        attended.append(functional.scaled_dot_product_attention(*own, sees, scale=scale, enable_gqa=True))
    return torch.cat(attended, 1).transpose(0, 1), None, None


@pytest.mark.parametrize("architecture", ["bert", "modernbert", "qwen3", "gpt2"])
def test_flash_attention_is_asked_for_the_right_thing(architecture, monkeypatch):
    monkeypatch.setattr(torch.ops.torch_attn, "_varlen_attn", flash_by_its_documentation)
    monkeypatch.setattr(proof, "candidates", lambda *_: ["packed", "flash"])

    assert packing.prove(config_of(architecture), CPU, torch.float32, 256, gradients=True).flash


@pytest.mark.parametrize("architecture", ["bert", "qwen3", "phi3"])
def test_flash_attention_gets_one_type_under_autocast(architecture, monkeypatch):
    monkeypatch.setattr(torch.ops.torch_attn, "_varlen_attn", flash_by_its_documentation)
    plain = AutoModelForSequenceClassification.from_config(config_of(architecture)).eval()
    expected = packing.class_logits(plain, Pack.of(SEQUENCES))
    packing.enable(plain, FastPaths(packed=True, flash=True))

    with torch.autocast("cpu", torch.bfloat16):
        torch.testing.assert_close(packing.class_logits(plain, Pack.of(SEQUENCES)).float(), expected, atol=0.2, rtol=0)


def test_flash_attention_is_not_offered_where_it_could_not_be_used():
    def has_flash(config, gradients):
        return "flash" in proof.candidates(config, torch.device("cuda"), torch.bfloat16, gradients, compiling=True)

    assert has_flash(config_of("bert"), gradients=False) and has_flash(config_of("llama"), gradients=True)
    # BERT drops attention weights in training, and Gemma 2 caps its scores.
    assert not has_flash(config_of("bert"), gradients=True) and not has_flash(config_of("gemma2"), gradients=False)


@pytest.mark.parametrize("reach", [4, 64, 65])
def test_blockwise_attention_leaves_out_no_block_in_reach(reach):
    pack = Pack.of([np.zeros(length, int) for length in (200, 3, 70, 41, 130)])
    query, key, value = torch.randn(3, 444, 2, 16)
    rule = attention.Rule(0.25, is_causal=False, reach=reach)
    blocks = attention.blocks_in_reach(pack, reach)
    places = torch.arange(444)
    sees = blocks.mask_mod(0, 0, places[:, None], places)

    assert blocks.to_dense()[0, 0][places[:, None] // 64, places // 64][sees].all() and blocks.sparsity() > 20
    found = flex_attention(*(part.transpose(0, 1)[None] for part in (query, key, value)), block_mask=blocks, scale=0.25)
    expected = attention.WithinSequences(pack, FastPaths(packed=True))(query, key, value, rule)
    torch.testing.assert_close(found[0].transpose(0, 1), expected)
