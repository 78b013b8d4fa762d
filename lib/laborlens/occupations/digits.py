"""Some of a code's digits. Their probability is the sum over the codes that have them."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from laborlens.occupations.taxonomy import OPEN, Taxonomy
from laborlens.runtime.errors import UserError
from laborlens.runtime.tables.frames import each

ALL = "all"


@dataclass(frozen=True)
class Grouping:
    taxonomy: Taxonomy
    # Such as "1-3,5".
    name: str
    codes: np.ndarray
    labels: np.ndarray
    # The group of each of the taxonomy's codes.
    of: np.ndarray

    def summed(self, probabilities: np.ndarray) -> np.ndarray:
        belongs = sparse.csr_array((np.ones(len(self.of), np.float32), (np.arange(len(self.of)), self.of)))
        return probabilities @ belongs

    def by_code(self) -> dict[str, str]:
        return dict(zip(self.taxonomy.codes, self.codes[self.of], strict=True))

    def decided(self, codes: pd.Series) -> pd.Series:
        """The group that each code lies in. Missing where the code is too coarse to tell."""

        def group(code: str) -> str | None:
            groups = set(self.of[self.taxonomy.members(code)])
            return self.codes[groups.pop()] if len(groups) == 1 else None

        return each(codes, group)


def grouping(taxonomy: Taxonomy, digits: str = ALL) -> Grouping:
    places = _places(taxonomy, digits)
    named = [_named(taxonomy, position, places) for position in range(len(taxonomy.codes))]
    codes, first, of = np.unique([code for code, _ in named], return_index=True, return_inverse=True)
    labels = np.array([named[position][1] for position in first], dtype=object)
    return Grouping(
        taxonomy, ALL if len(places) == taxonomy.depth else _spelt(places), codes.astype(object), labels, of
    )


def prefixes_and_digits(taxonomy: Taxonomy) -> list[str]:
    """The whole code, each prefix from the longest down, then each later digit alone."""
    if not taxonomy.has_digits:
        return [ALL]
    prefixes = [_spelt(list(range(length))) for length in range(taxonomy.depth - 1, 0, -1)]
    return [ALL, *prefixes, *map(str, range(2, min(map(len, taxonomy.parts)) + 1))]


def _places(taxonomy: Taxonomy, digits: str) -> list[int]:
    if digits == ALL:
        return list(range(taxonomy.depth))
    if not taxonomy.has_digits:
        raise UserError("This taxonomy's codes differ in length, so their digits have no meaning. Leave digits= out.")
    ranges = [re.fullmatch(r"(\d\d?)(?:-(\d\d?))?", part) for part in re.split(r"[,+\s]+", digits.strip())]
    ends = [(int(found[1]), int(found[2] or found[1])) if found else (0, 0) for found in ranges]
    if not all(1 <= first <= last <= taxonomy.depth for first, last in ends):
        raise UserError(f"digits={digits} is not valid. Give places from 1 to {taxonomy.depth}, as in 1-3 or 1-3,5.")
    return sorted({place for first, last in ends for place in range(first - 1, last)})


def _spelt(places: list[int]) -> str:
    runs = np.split(np.array(places) + 1, np.flatnonzero(np.diff(places) > 1) + 1)
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def _named(taxonomy: Taxonomy, position: int, places: list[int]) -> tuple[str, str | None]:
    own = taxonomy.parts[position]
    leading = sum(number == place for number, place in enumerate(places))
    prefix = taxonomy.prefix(position, leading)
    if not (later := [place for place in places[leading:] if place < len(own)]):
        return prefix or OPEN, taxonomy.titles.get(prefix)
    code = "".join(part if place in places else OPEN for place, part in enumerate(own[: later[-1] + 1]))
    described = [taxonomy.titles.get(prefix), *(f"digit {place + 1} is {own[place]}" for place in later)]
    return code, "; ".join(filter(None, described))
