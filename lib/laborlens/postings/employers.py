"""Give the spellings of one employer one firm_id. A false merge is worse than a missed one."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

import pandas as pd
from rapidfuzz import process
from rapidfuzz.distance import OSA

from laborlens.postings.countries import is_place
from laborlens.postings.names import name_words
from laborlens.postings.settings import EmployerSettings
from laborlens.runtime.hashing import digest

Name = tuple[str, ...]

_SHORTEST_MENDED_WORD = 7
_SHORTEST_WORD_WITH_A_WRONG_LETTER = 10
# A word that this many names use is vocabulary, such as "technologies", and not someone's name.
_VOCABULARY = 5
# The right spelling must have this many times the postings of the wrong one: over all firms if it is
# vocabulary, and otherwise in this firm.
_RARITY = 10


def firm_id(name: Name) -> str | None:
    """Spaces do not count: "15 Gifts" is "15gifts"."""
    return "F" + digest("".join(name), length=14) if name else None


def match(
    spellings: pd.DataFrame, settings: EmployerSettings, renamed: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """Adds `firm_id`, and as `firm` the firm's commonest spelling, to a table of `employer` and `postings`."""
    employers = spellings.employer.tolist()
    names: list[Name]
    if settings.match == "exact":
        names = [(employer,) if name_words(employer) else () for employer in employers]
    else:
        names = [name_words((renamed or {}).get(employer, employer)) for employer in employers]
    nobody = {firm_id(name_words(name)) for name in settings.unknown}
    if nobody:
        names = [
            () if firm_id(name_words(employer)) in nobody else name
            for employer, name in zip(employers, names, strict=True)
        ]
    if settings.match == "fuzzy":
        postings: Counter[Name] = Counter()
        for name, count in zip(names, spellings.postings, strict=True):
            postings[name] += count
        mended = typos(postings)
        names = [mended.get(name, name) for name in names]
    matched = spellings.assign(firm_id=pd.array([firm_id(name) for name in names], dtype="str"))
    matched = matched.sort_values(["postings", "employer"], ascending=[False, True], ignore_index=True)
    return matched.assign(firm=matched.groupby("firm_id").employer.transform("first"))


def typos(postings: Mapping[Name, int]) -> dict[Name, Name]:
    """Names that are another name with one slip in one long word, such as "Acme Technolgies".

    The first word is never mended: that is where one firm differs from the next. Nor is a place or a number.
    """
    names_using: Counter[str] = Counter()
    postings_using: Counter[str] = Counter()
    alike: dict[tuple[Name, Name], list[str]] = defaultdict(list)
    for name, count in postings.items():
        names_using.update(set(name))
        postings_using.update(dict.fromkeys(name, count))
        for at, word in enumerate(name[1:], 1):
            if len(word) >= _SHORTEST_MENDED_WORD and word.isalpha():
                alike[name[:at], name[at + 1 :]].append(word)
    mended = {}
    for (before, after), variants in alike.items():
        for wrong, right in _slips(variants):
            typo, proper = (*before, wrong, *after), (*before, right, *after)
            if names_using[right] >= _VOCABULARY:
                is_rare = postings_using[right] >= _RARITY * postings_using[wrong]
            else:
                is_rare = postings[proper] >= _RARITY * postings_using[wrong]
            if is_rare:
                mended[typo] = proper
    return {typo: proper for typo, proper in mended.items() if proper not in mended}


def _slips(variants: list[str]) -> Iterator[tuple[str, str]]:
    """Pairs of a word and the only other that it could be a slip for."""
    for word in variants if len(variants) > 1 else []:
        near = process.extract(word, variants, scorer=OSA.distance, score_cutoff=1, limit=3)
        others = [other for other, _, _ in near if other != word]
        if len(others) != 1 or others[0][0] != word[0] or is_place(word) or is_place(others[0]):
            continue
        # One letter for another is how surnames differ: Andersen and Anderson.
        swaps_a_letter = len(word) == len(others[0]) and sorted(word) != sorted(others[0])
        if not swaps_a_letter or len(word) >= _SHORTEST_WORD_WITH_A_WRONG_LETTER:
            yield word, others[0]
