"""Files of labelled postings as the recipes use them, and the wall around the evaluation set."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from laborlens.aife import calibration, rubric
from laborlens.aife.labels import read_labels
from laborlens.aife.settings import TeacherSettings
from laborlens.postings import clean, similarity
from laborlens.postings.employers import firm_id
from laborlens.postings.names import name_words
from laborlens.runtime import sources
from laborlens.runtime.errors import UserError
from laborlens.runtime.hashing import digest
from laborlens.runtime.ledger import Sieve
from laborlens.runtime.sources import Source
from laborlens.runtime.workspace import Workspace

MIN_LABELS = 20
MISS_COLUMNS = ["title", "aife", "teacher_aife", "task", "teacher_task", "evidence", "text"]


def find(location: str | None, key: str) -> list[Source]:
    if not location:
        return []
    files, least = sources.find(location, key), calibration.MIN_GOLD if key == "gold" else MIN_LABELS
    if (usable := len(read_labels(files).rows)) < least:
        raise UserError(f"{key}= holds {usable} labelled postings, and at least {least} are needed.")
    return files


def clean_labels(files: Sequence[Source], further: Sequence[str] = ()) -> Sieve:
    """Labelled texts, cleaned as the postings are, so that the student trains on what it will score."""
    sieve = read_labels(files)
    rows = sieve.rows
    texts = [clean.plain_text(text) for text in rows.text]
    sieve.rows = rows[["aife", "task", *further]].assign(
        posting_id=[digest(text) for text in texts],
        firm_id=[firm_id(name_words(employer or "")) for employer in rows.employer],
        title=[clean.one_line(title) for title in rows.title],
        text=texts,
    )
    sieve.drop(sieve.rows.text == "", "no text")
    return sieve


def signatures(files: Sequence[Source]) -> np.ndarray:
    return similarity.signatures(clean_labels(files).rows.text)


def refuse_leaks(test: Sequence[Source], others: pd.DataFrame, name: str, threshold: float, cure: str) -> None:
    """Stops if one of the `others` is an evaluation posting, or at least that similar to one."""
    held_out = clean_labels(test, ["where"]).rows
    leaked = similarity.resembles_any(
        similarity.signatures(held_out.text), similarity.signatures(others.text), threshold
    )
    if leaked.any():
        raise UserError(
            f"{name} holds {leaked.sum():,} of the evaluation postings or their duplicates, such as "
            f"{held_out['where'][leaked].iloc[0]}. The evaluation would flatter the student. {cure}"
        )


def quote(
    work: Workspace, postings: pd.DataFrame, what: str, settings: TeacherSettings, question: rubric.Question
) -> str:
    from laborlens.aife import teacher
    from laborlens.aife.endpoint import Endpoint

    endpoint = Endpoint(settings, question, work.replies)
    new = [message for message in set(rubric.messages(postings)) if not endpoint.stored(message)]
    price = teacher.quote(question, sum(map(len, new)), len(new), settings)
    return f"{settings.model} would rate {len(new):,} {what} with no stored reply: {price}."
