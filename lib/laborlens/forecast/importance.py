"""What the forecasts lean on, by horizon. None of it is causal."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from laborlens.forecast import candidates
from laborlens.forecast.windows import Windows, variable

_WINDOWS = 4000


def by_horizon(
    fitted: candidates.Candidates, chosen: Mapping[int, Sequence[str]], held_out: Windows, seed: int
) -> pd.DataFrame:
    """The rise in the published forecast's error when a variable is shuffled among firms, and the TFT's own weights."""
    held_out = held_out.sample(_WINDOWS, seed)
    order = np.random.default_rng(seed).permutation(len(held_out))
    used = {name for names in chosen.values() for name in names}

    def error(shuffled: str | None) -> pd.Series:
        inputs = {name: own[order] if variable(name) == shuffled else own for name, own in held_out.inputs.items()}
        asked = replace(held_out, inputs=inputs)
        medians = candidates.blend({name: fitted.models[name](asked) for name in used}, chosen)[..., 1]
        return pd.DataFrame(np.abs(medians - held_out.changes)).mean()

    names = dict.fromkeys(variable(name) for name, own in held_out.inputs.items() if np.nanstd(own) > 0)
    rises = pd.DataFrame({name: error(name) for name in names}).T / error(None) - 1
    weights = fitted.network.selection(held_out).reindex(rises.index) if fitted.network else rises * np.nan
    table = pd.DataFrame({"error_rise": rises[list(chosen)].stack(), "tft_weight": weights[list(chosen)].stack()})
    table = table.rename_axis(["variable", "horizon"]).reset_index()
    return table.assign(horizon=table.horizon + 1)
