"""The sheet on which a person codes what the coder would not. Filled in, it is training data."""

from collections.abc import Sequence

import pandas as pd

from laborlens.occupations import flags, wording
from laborlens.runtime.tables.columns import spelling

# What the person writes as the code of an answer that names no occupation.
NO_OCCUPATION = "none"
_SUGGESTIONS = {
    f"{name}{suffix}": f"{shown}_{rank}"
    for rank, suffix in enumerate(("", "_2", "_3"), 1)
    for name, shown in (("code", "suggestion"), ("label", "label"), ("confidence", "confidence"))
}


def sheet(answers: pd.DataFrame) -> pd.DataFrame:
    """Each flagged answer once, the commonest first. `answers` has text, tasks, times, and what was decided."""
    flagged = answers[answers.review & (answers.reason != flags.EMPTY)]
    flagged = flagged.sort_values(["times", "text"], ascending=[False, True], kind="stable")
    asked = flagged[["text", "tasks"] if answers.tasks.notna().any() else ["text"]]
    shown = flagged[["times", "reason", *_SUGGESTIONS]].rename(columns=_SUGGESTIONS).round(3)
    return pd.concat([asked.assign(code=pd.Series(dtype="str")), shown], axis=1)


def is_sheet(header: Sequence[str]) -> bool:
    return bool({"suggestion1", "confidence1"} & set(map(spelling, header)))


class Verdicts:
    """The codes that a person gave on review sheets. They hold for that very answer, and the latest counts."""

    def __init__(self, examples: pd.DataFrame) -> None:
        rows = examples[examples.origin == "review"].fillna("")
        self._codes = dict(zip(map(_identity, rows.text, rows.tasks), rows.code, strict=True))

    def of(self, text: str, tasks: str) -> str | None:
        return self._codes.get(_identity(text, tasks)) if self._codes else None


def _identity(*cells: str) -> tuple[tuple[str, ...], ...]:
    """In word order: a clerk of court is no court clerk."""
    return tuple(tuple(map(wording.folded, wording.words(cell))) for cell in flags.filled(*cells))
