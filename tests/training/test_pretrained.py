import json
from pathlib import Path

import pytest
import tiny
from transformers import AutoModelForCausalLM

import laborlens
from laborlens.training import pretrained


def edit_config(folder, **changes):
    file = folder / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def test_every_model_is_loaded_in_one_place():
    package = Path(laborlens.__file__).parent
    calls = (".from_pretrained(", ".from_config(")
    callers = {file.name for file in package.rglob("*.py") if any(call in file.read_text() for call in calls)}
    assert callers == {"pretrained.py"}


@pytest.mark.parametrize("key", ["attn_implementation", "_attn_implementation"])
def test_no_kernel_comes_from_the_hub_even_if_the_config_names_one(key, tmp_path, monkeypatch):
    monkeypatch.setenv("USE_HUB_KERNELS", "1")
    monkeypatch.setattr("transformers.integrations.hub_kernels.get_kernel", lambda *_, **__: pytest.fail("fetched"))
    tiny.save_llama(tmp_path)
    edit_config(tmp_path, **{key: "kernels-community/flash-attn2"})

    model = pretrained.load_model(AutoModelForCausalLM, tmp_path)

    assert not model.use_kernels and model.config._attn_implementation == "sdpa"


def test_a_models_own_code_is_neither_run_nor_asked_about(tmp_path, monkeypatch):
    monkeypatch.setattr("builtins.input", lambda *_: "y")
    tiny.save_llama(tmp_path)
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    edit_config(tmp_path, model_type="own", auto_map={"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"})

    with pytest.raises(ValueError, match="custom code"):
        pretrained.load_model(AutoModelForCausalLM, tmp_path)
    assert not (tmp_path / "ran").exists()
