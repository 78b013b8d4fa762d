"""How much memory one worker needs to fine-tune a model, from its shape alone."""

from dataclasses import dataclass

from laborlens.runtime.cluster import machine_memory
from laborlens.runtime.errors import UserError
from laborlens.runtime.models import Pretrained
from laborlens.runtime.settings import Device
from laborlens.training.settings import Precision, TrainingSettings

GB = 1e9


@dataclass(frozen=True)
class Shape:
    parameters: int
    layers: int
    width: int
    vocabulary: int


# So that a run can be planned before access to the weights is granted.
PUBLISHED = {
    "meta-llama/Llama-2-7b-hf": Shape(6_738_415_616, 32, 4096, 32_000),
    "meta-llama/Llama-2-13b-hf": Shape(13_015_864_320, 40, 5120, 32_000),
}


def shape_of(model: Pretrained) -> Shape:
    if model.name in PUBLISHED:
        return PUBLISHED[model.name]
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    try:
        config = AutoConfig.from_pretrained(**model.loading(), trust_remote_code=False)
        with torch.device("meta"):
            parameters = AutoModelForCausalLM.from_config(config).num_parameters()
    except ValueError:
        raise UserError(f"llm.model={model.name} is no causal language model that transformers knows.") from None
    text = config.get_text_config()
    return Shape(parameters, text.num_hidden_layers, text.hidden_size, text.vocab_size)


def estimate(
    shape: Shape, settings: TrainingSettings, precision: Precision, checkpointing: bool, length: int
) -> dict[str, float]:
    """Bytes by use, for careers of `length` tokens."""
    size, count = 2 if precision == "bf16" else 4, shape.parameters
    zero = max(settings.zero, precision == "bf16")

    def part(stage: int) -> float:
        return count / settings.workers if zero >= stage else count

    tokens = settings.micro_batch * length
    # A Llama layer keeps about 24 vectors of its width for each token. With checkpointing only one layer does.
    kept = shape.layers + 24 if checkpointing else 24 * shape.layers
    return {
        "weights": size * part(3),
        "gradients": size * part(2),
        # Adam's two moments, and in bf16 the fp32 weights.
        "optimiser": (12 if precision == "bf16" else 8) * part(1),
        "activations": tokens * (kept * shape.width * size + 10 * shape.vocabulary),
        # Gradients in fp32 for the update, which ZeRO-3 takes 1e9 at a time; gathered weights; buckets and CUDA itself.
        "buffers": 4 * min(part(1), 1e9 if zero == 3 else count) + size * min(count, 1e9) * (zero == 3) + 2 * GB,
    }


def check_room(shape: Shape, settings: TrainingSettings, precision: Precision, device: Device) -> None:
    """In a worker, before any weight is loaded. Only what is certain counts."""
    import torch

    needs = estimate(shape, settings, precision, checkpointing=True, length=0)
    least = needs["weights"] + needs["gradients"] + needs["optimiser"]
    room = torch.cuda.mem_get_info()[1] if device == "gpu" else machine_memory()
    if least > room:
        raise UserError(
            f"Fine-tuning llm.model takes over {least / GB:.0f} GB in each worker, and this one has {room / GB:.0f}. "
            "Raise llm.training.workers with llm.training.zero=3, or choose a smaller model."
        )


def in_words(needs: dict[str, float], settings: TrainingSettings, length: int) -> str:
    parts = ", ".join(f"{name} {size / GB:.1f}" for name, size in needs.items())
    return (
        f"About {sum(needs.values()) / GB:.0f} GB of memory per GPU or CPU worker ({parts}), "
        f"with {settings.workers} workers, ZeRO-{settings.zero} and {settings.micro_batch} x {length:,} tokens a pass."
    )
