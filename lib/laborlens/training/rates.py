"""Hours for --dry-run, from rates that were measured. docs/figures.md has their methods."""

from dataclasses import dataclass
from typing import Literal

from laborlens.runtime.settings import Device
from laborlens.training.memory import Shape

Work = Literal["student training", "student scoring", "fine-tuning", "title scoring"]


@dataclass(frozen=True)
class Rate:
    tokens_per_second: float
    # Those that each token was multiplied with. Another model's time is taken to be in proportion.
    weights: float


# For 500 tokens, by ModernBERT-large on an H100.
SCORING_MS = 0.98
_MODERNBERT_LARGE = 343e6
_MINILM = 10.8e6
_SMOLLM = 134.5e6
_RATES: dict[tuple[Device, Work], Rate] = {
    ("gpu", "student training"): Rate(81_270, _MODERNBERT_LARGE),
    ("gpu", "student scoring"): Rate(500_000 / SCORING_MS, _MODERNBERT_LARGE),
    ("gpu", "fine-tuning"): Rate(24_865, 2.56e9),
    ("gpu", "title scoring"): Rate(18_500, 6.61e9),
    ("cpu", "student training"): Rate(1_110, _MINILM),
    ("cpu", "student scoring"): Rate(4_400, _MINILM),
    ("cpu", "fine-tuning"): Rate(116, _SMOLLM),
    ("cpu", "title scoring"): Rate(365, _SMOLLM),
}
_RECOMPUTING = 4 / 3


def in_words(
    work: Work, device: Device, shape: Shape, tokens: float, workers: int = 1, checkpointing: bool = False
) -> str:
    """Such as "about 1.5 hours on 8 H100s in bf16"."""
    rate = _RATES[device, work]
    seconds = tokens / rate.tokens_per_second * shape.multiplied / rate.weights
    hours = seconds * (_RECOMPUTING if checkpointing else 1) / 3600
    if device == "cpu":
        return f"about {_rounded(hours)} hours on two cores in fp32"
    if workers == 1:
        return f"about {_rounded(hours)} hours on one H100 in bf16"
    return f"about {_rounded(hours / workers)} hours on {workers} H100s in bf16, without their exchange of weights"


def _rounded(hours: float) -> str:
    return f"{hours:,.0f}" if hours >= 10 else f"{max(hours, 0.001):.2g}"
