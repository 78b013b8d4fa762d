"""Answers that name no occupation: empty ones, vague ones, and those of people who do not work."""

import functools
import re

from laborlens.occupations import wording

EMPTY, VAGUE, NO_OCCUPATION = "empty", "vague", "no occupation"
# These keep their code: for "retired teacher", a survey may well want the teacher.
NOT_WORKING, DOUBTFUL = "may not be working", "low confidence"
UNCODED = (EMPTY, VAGUE, NO_OCCUPATION)


def reason(text: str, is_listed: bool = False) -> str | None:
    """`is_listed` says that the index has this very title, such as "Student advisor"."""
    words = [wording.folded(word) for word in wording.words(text)]
    if " ".join(words) in _phrases("no_answer") or not _has_letters(words):
        return EMPTY
    rest, is_idle = _without(words, "not_working")
    rest, is_learning = _without(rest, "in_education")
    rest = _without(_without(_without(rest, "vague")[0], "no_answer")[0], "small_words")[0]
    if not _has_letters(rest):
        return NO_OCCUPATION if is_idle or is_learning else VAGUE
    if is_listed:
        return None
    learners = [word.endswith(tuple(_phrases("learners"))) and word not in _phrases("vague") for word in words]
    # "Law student", "Jurastudent" and "Student of law", but not "Student advisor" or "Waiter, student".
    is_one_thing = not re.search("[,;/&+]", text) and not any(word in _phrases("small_words") for word in words)
    if (learners[-1] and is_one_thing) or (learners[0] and " ".join(words[1:2]) in _phrases("before_a_subject")):
        return NO_OCCUPATION
    return NOT_WORKING if is_idle or is_learning or any(learners) else None


def filled(text: str, tasks: str) -> tuple[str, str]:
    """Tasks such as "-99" are none, and tasks stand in for a missing title."""
    tasks = tasks if tasks and reason(tasks) != EMPTY else ""
    return (tasks, "") if tasks and reason(text) == EMPTY else (text, tasks)


def without_work() -> list[str]:
    return [*wording.listed("not_working"), *wording.listed("in_education")]


def _has_letters(words: list[str]) -> bool:
    return any(letter.isalpha() for word in words for letter in word)


def _without(words: list[str], kind: str) -> tuple[list[str], bool]:
    phrases, kept, start = _phrases(kind), [], 0
    while start < len(words):
        length = next((n for n in (4, 3, 2, 1) if " ".join(words[start : start + n]) in phrases), 0)
        kept += [] if length else [words[start]]
        start += length or 1
    return kept, len(kept) < len(words)


@functools.cache
def _phrases(kind: str) -> frozenset[str]:
    return frozenset(" ".join(map(wording.folded, wording.words(phrase))) for phrase in wording.listed(kind))
