"""The sheet on which a person codes what the coder would not. Filled in, it is training data."""

from collections.abc import Sequence

import pandas as pd

from laborlens.runtime.tables.columns import spelling

# What the person writes as the code of an answer that names no occupation.
NO_OCCUPATION = "none"
_SUGGESTIONS = {
    f"{name}{suffix}": f"{shown}_{rank}"
    for rank, suffix in enumerate(("", "_2", "_3"), 1)
    for name, shown in (("code", "suggestion"), ("label", "label"), ("confidence", "confidence"))
}


def sheet(answers: pd.DataFrame) -> pd.DataFrame:
    """Each flagged answer once, the commonest first. `answers` has text, tasks, times, reason and suggestions."""
    flagged = answers[answers.reason.notna() & (answers.reason != "empty")]
    flagged = flagged.sort_values(["times", "text"], ascending=[False, True], kind="stable")
    asked = flagged[["text", "tasks"] if answers.tasks.notna().any() else ["text"]]
    shown = flagged[["times", "reason", *_SUGGESTIONS]].rename(columns=_SUGGESTIONS).round(3)
    return pd.concat([asked.assign(code=pd.Series(dtype="str")), shown], axis=1)


def is_sheet(header: Sequence[str]) -> bool:
    return bool({"suggestion1", "confidence1"} & set(map(spelling, header)))
