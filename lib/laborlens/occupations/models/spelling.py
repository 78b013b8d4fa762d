"""Mends a word that is one slip away from a known one."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from rapidfuzz.distance import OSA

from laborlens.occupations import wording

# Among shorter words, one letter too often makes another word: Maler, Makler.
_SHORTEST, _LONGEST = 6, 45


class Speller:
    def __init__(self, words: Iterable[str]) -> None:
        self._counts = Counter(words)
        self._known = set(map(wording.folded, self._counts))
        # Two words within one slip of each other are the same after each loses at most one letter.
        self._near = defaultdict(list)
        for word in self._counts:
            if _SHORTEST <= len(word) <= _LONGEST:
                for shorter in _shortened(word):
                    self._near[shorter].append(word)

    def __call__(self, title: str) -> list[str]:
        return [mended for word in wording.words(title) for mended in self._mended(word)]

    def _mended(self, word: str) -> list[str]:
        if not _SHORTEST <= len(word) <= _LONGEST or wording.folded(word) in self._known:
            return [word]
        # A slip may also have hidden a feminine ending from the rules.
        for typed in (word, word.removesuffix("in")):
            near = {known for shorter in _shortened(typed) for known in self._near.get(shorter, ())}
            if close := [known for known in near if OSA.distance(typed, known) <= 1]:
                return [max(close, key=lambda known: (self._counts[known], known))]
        return [word]


def _shortened(word: str) -> set[str]:
    return {word, *(word[:cut] + word[cut + 1 :] for cut in range(len(word)))}
