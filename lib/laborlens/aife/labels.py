"""Files of labelled postings: a teacher's output, or a gold set."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from laborlens.runtime.errors import UserError
from laborlens.runtime.ledger import Sieve
from laborlens.runtime.schemas import SCORE_RANGE, TASKS
from laborlens.runtime.sources import Source
from laborlens.runtime.tables.cells import is_missing, to_number, to_text
from laborlens.runtime.tables.columns import Columns
from laborlens.runtime.tables.reader import header_of, peek, read_rows
from laborlens.runtime.tables.rows import Reject
from laborlens.runtime.tables.settings import ReadSettings

_COLUMNS = Columns(
    aliases={
        "text": ["description", "job_description"],
        "aife": ["aife_score", "score"],
        "task": ["task_class", "class"],
        "title": ["job_title"],
        "employer": ["company", "company_name", "firm", "firm_id"],
        "id": ["source_id", "posting_id"],
    },
    required=[["text"], ["aife"], ["task"]],
)
_FIELDS = ["id", "employer", "title", "text", "aife", "task"]


def read_labels(sources: Sequence[Source]) -> Sieve:
    """Rows that are not labelled yet are counted and left out. A wrong label stops the run."""
    records = []
    for source in sources:
        _COLUMNS.check(header_of(peek(source, _COLUMNS, ReadSettings())), source.name)
        for row in read_rows(source, _COLUMNS, ReadSettings()):
            where = f"{source.name}, {row.place}"
            if isinstance(row, Reject):
                raise UserError(f"{where}: {row.explanation()}")
            cells = {ours: row.cells[theirs] for ours, theirs in _COLUMNS.match(row.cells).items()}
            texts = {name: to_text(cells.get(name)) for name in ("id", "employer", "title", "text")}
            records.append(texts | {"aife": _score(cells.get("aife"), where), "task": _task(cells.get("task"), where)})
    sieve = Sieve(pd.DataFrame(records, columns=_FIELDS, dtype=object).astype({"aife": float}), "labels")
    sieve.drop(sieve.rows.text.isna(), "no text")
    sieve.drop(sieve.rows.aife.isna() | sieve.rows.task.isna(), "not labelled")
    return sieve


def _score(cell: Any, where: str) -> float | None:
    if is_missing(cell):
        return None
    # No score reaches a thousand, so either mark is a decimal one.
    score = to_number(cell, "," if "," in str(cell) else ".")
    if score is None or not SCORE_RANGE[0] <= score <= SCORE_RANGE[1]:
        raise UserError(f"{where}: aife is {str(cell)[:40]!r}. It must be a number from 0 to 10.")
    return score


def _task(cell: Any, where: str) -> str | None:
    if is_missing(cell):
        return None
    if (task := str(cell).strip().lower()) not in TASKS:
        raise UserError(f"{where}: task is {str(cell)[:40]!r}. It must be one of {', '.join(TASKS)}.")
    return task
