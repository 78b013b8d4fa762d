"""Labels for the student: from a file, or from an endpoint that rates a sample."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from laborlens.aife import calibration, rubric, sampling
from laborlens.aife.labels import read_labels
from laborlens.aife.settings import TeacherSettings
from laborlens.postings import clean, similarity
from laborlens.postings.employers import firm_id
from laborlens.postings.names import name_words
from laborlens.recipes.ingest import Plan
from laborlens.recipes.settings import MeasureSettings
from laborlens.runtime import sources
from laborlens.runtime.errors import UserError
from laborlens.runtime.hashing import digest
from laborlens.runtime.ledger import Ledger, Sieve
from laborlens.runtime.output import Output
from laborlens.runtime.shards import map_shards
from laborlens.runtime.sources import Source
from laborlens.runtime.stage import Stage, Summary
from laborlens.runtime.workspace import Shard, Workspace

MIN_LABELS = 20
_GOLD_COPY = "a gold posting or its duplicate"
_TYPICAL_CHARACTERS = 4000


def find_gold(settings: MeasureSettings) -> list[Source]:
    return _checked(settings.gold, "gold", calibration.MIN_GOLD) if settings.gold else []


def plan(settings: MeasureSettings, ingested: Plan, gold: list[Source]) -> Plan:
    teacher = settings.teacher
    avoiding = {"gold": gold, "repost_similarity": settings.dedupe.repost_similarity}
    if teacher.labels:
        labels = _checked(teacher.labels, "teacher.labels", MIN_LABELS)
        return {"teacher": Stage("teacher", 1, take_labels, {"files": labels, **avoiding})}
    if not teacher.url:
        raise UserError(
            "No teacher is set. Give teacher.labels=FILE, or teacher.url=URL and teacher.model=NAME, "
            "or a trained student as student.path=DIR."
        )
    drawing = {
        "dedupe": ingested["dedupe"],
        "method": teacher.sample,
        "size": teacher.max_postings,
        "seed": settings.seed,
    }
    sample = Stage("sample", 1, draw_sample, drawing | avoiding)
    asking = {"sample": sample, "firms": ingested["firms"], "settings": teacher, "question": rubric.RATE_POSTING}
    return {"sample": sample, "teacher": Stage("teacher", 1, ask_teacher, asking, preview=quote_teacher)}


def clean_labels(files: Sequence[Source]) -> Sieve:
    """Labelled texts, cleaned as the postings are, so that the student trains on what it will score."""
    sieve = read_labels(files)
    rows = sieve.rows
    texts = [clean.plain_text(text) for text in rows.text]
    sieve.rows = rows[["aife", "task"]].assign(
        posting_id=[digest(text) for text in texts],
        firm_id=[firm_id(name_words(employer or "")) for employer in rows.employer],
        title=[clean.one_line(title) for title in rows.title],
        text=texts,
    )
    sieve.drop(sieve.rows.text == "", "no text")
    return sieve


def take_labels(work: Workspace, files: list[Source], gold: list[Source], repost_similarity: float) -> Summary:
    sieve = clean_labels(files)
    signed = similarity.signatures(sieve.rows.text)
    sieve.drop(similarity.resembles_any(signed, _signatures(gold), repost_similarity), _GOLD_COPY)
    names = ", ".join(file.name for file in files[:3])
    return _save_labels(work, sieve.rows, sieve.ledger(), f"labels from {names}", {"teacher": names})


def draw_sample(
    work: Workspace, dedupe: Output, method: str, size: int, seed: int, gold: list[Source], repost_similarity: float
) -> Summary:
    gold_signatures = _signatures(gold)
    total = dedupe.rows("postings")
    per_year = {int(year): postings for year, postings in dedupe.facts["per_year"].items()}
    per_year[sampling.UNDATED] = total - sum(per_year.values())

    def propose(shard: str) -> Shard:
        postings = dedupe.shard(
            "postings", shard, ["posting_id", "firm_id", "year", "text", "duplicate_group"]
        ).to_pandas()
        barred = np.zeros(len(postings), dtype=bool)
        if gold:
            is_gold = similarity.resembles_any(similarity.signatures(postings.text), gold_signatures, repost_similarity)
            barred = postings.duplicate_group.isin(postings.duplicate_group[is_gold]).to_numpy()
        drawn = sampling.candidates(postings[~barred], method, size, per_year, seed)
        return Shard({"candidates": drawn.assign(shard=shard)}, {"gold": int(barred.sum())})

    map_shards(work, dedupe.shards("postings"), propose)
    chosen = sampling.choose(work.frame("candidates"), size)
    if len(chosen) < MIN_LABELS:
        raise UserError(
            f"Only {len(chosen)} postings can be sampled, and the student needs {MIN_LABELS} labels. "
            "Raise teacher.max_postings, or set teacher.sample=stratified to draw from all postings."
        )
    parts = []
    for shard, wanted in chosen.groupby("shard").posting_id:
        postings = dedupe.shard("postings", shard, ["posting_id", "firm_id", "title", "text"])
        parts.append(postings.filter(pc.is_in(postings["posting_id"], pa.array(wanted, pa.string()))).to_pandas())
    work.write(sample=chosen[["posting_id"]].merge(pd.concat(parts), on="posting_id"))
    barred = work.counts()["gold"]
    how = "the longest of a firm-year" if method == "longest" else "at random within years"
    ledger = Ledger("postings", total, len(chosen), {_GOLD_COPY: barred, "not drawn": total - barred - len(chosen)})
    return Summary(f"{len(chosen):,} postings for the teacher, {how}", [ledger])


def ask_teacher(
    work: Workspace, sample: Output, firms: Output, settings: TeacherSettings, question: rubric.Question
) -> Summary:
    from laborlens.aife.teacher import ask_all

    postings = sample.frame("sample")
    answers = ask_all(question, _messages(postings), settings, work.replies, work.show, spent=firms.facts["usd"])
    usable = {row: rating for row, rating in enumerate(answers.values) if rating}
    labels = postings.iloc[list(usable)].assign(
        aife=[rating.aife for rating in usable.values()], task=[rating.task for rating in usable.values()]
    )
    price = f" for ${answers.usd:,.2f}" if settings.is_priced else ""
    return _save_labels(
        work,
        labels,
        Ledger("postings", len(postings), len(labels), dict(answers.dropped)),
        f"labels from {settings.model}{price}; {answers.reused:,} replies were already stored",
        {"teacher": settings.model, "usd": answers.usd if settings.is_priced else None},
    )


def quote_teacher(
    work: Workspace, sample: Output | None, firms: Output | None, settings: TeacherSettings, question: rubric.Question
) -> str:
    from laborlens.aife.endpoint import Endpoint
    from laborlens.aife.teacher import quote

    if sample:
        endpoint = Endpoint(settings, question, work.replies)
        new = [message for message in set(_messages(sample.frame("sample"))) if not endpoint.stored(message)]
        asked = f"{len(new):,} postings with no stored reply: {quote(question, sum(map(len, new)), len(new), settings)}"
    else:
        size = settings.max_postings
        price = quote(question, size * _TYPICAL_CHARACTERS, size, settings)
        asked = f"up to {size:,} postings. At {_TYPICAL_CHARACTERS:,} characters each: {price}"
    return f"{settings.model} would rate {asked}. The prompt:\n\n{question.prompt}"


def _checked(location: str, key: str, least: int) -> list[Source]:
    files = sources.find(location, key)
    if (usable := len(read_labels(files).rows)) < least:
        raise UserError(f"{key}= holds {usable} labelled postings, and at least {least} are needed.")
    return files


def _signatures(gold: Sequence[Source]) -> np.ndarray:
    return similarity.signatures(clean_labels(gold).rows.text)


def _messages(postings: pd.DataFrame) -> list[str]:
    titles = postings.title.fillna("")
    return [rubric.message(title=title, text=text) for title, text in zip(titles, postings.text, strict=True)]


def _save_labels(
    work: Workspace, labels: pd.DataFrame, ledger: Ledger, origin: str, facts: dict[str, object]
) -> Summary:
    lost = ", ".join(f"{rows:,} {reason}" for reason, rows in ledger.dropped.items())
    if len(labels) < MIN_LABELS:
        raise UserError(f"Only {len(labels)} labels are left ({lost}), and the student needs {MIN_LABELS}.")
    work.write(labels=labels)
    return Summary(f"{len(labels):,} {origin}", [ledger], facts, [f"Left out: {lost}."] if lost else [])
