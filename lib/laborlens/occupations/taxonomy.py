"""A classification of occupations: its codes, the groups above them, and codes as people write them."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

import pandas as pd

from laborlens.runtime.hashing import digest
from laborlens.runtime.tables.frames import each

SOC = re.compile(r"\d\d-\d{4}")
# Stands in a code for a digit that is left open: 111_2.
OPEN = "_"
_RESPELT = [
    (re.compile(written), code)
    for written, code in (
        (r"^'|\s+(?=-)|(?<=-)\s+", ""),
        ("[‐‑–]", "-"),
        (r"^(\d+)\.0$", r"\1"),
        (r"^B ?(\d{5})-?\d{3}$", r"\1"),  # the Bundesagentur's number for a single job
        (r"^(\d{4})-(\d\d)-01$", r"\2-\1"),  # Excel reads SOC's 11-2011 as November 2011
    )
]


def parts(code: str) -> tuple[str, ...]:
    """One for each digit. What follows a dot, as in ESCO's 2166.4.1, counts as one."""
    return tuple(re.findall(r"\.[^.]*|[^\s-]", code))


def stem(code: str) -> tuple[str, ...]:
    """The parts that all codes below this one begin with. SOC fills its groups up with zeros."""
    return parts(code[:3] + code[3:].rstrip("0") if SOC.fullmatch(code) else code)


class Taxonomy:
    def __init__(self, titles: Mapping[str, str], codes: Sequence[str]) -> None:
        """`titles` holds groups too. Only `codes` are given to an answer."""
        self.titles = dict(titles)
        self.codes = sorted(codes)
        self.parts = [parts(code) for code in self.codes]
        self.depth = max(map(len, self.parts))
        # In a scheme numbered from 1 to 300, a first digit means nothing.
        self.has_digits = len({len(code.partition(".")[0]) for code in self.codes}) == 1

    @classmethod
    def from_frame(cls, table: pd.DataFrame) -> "Taxonomy":
        return cls(dict(zip(table.code, table.title, strict=True)), table.code[~table.is_group].tolist())

    def identity(self) -> str:
        return digest(self.titles, self.codes)

    def frame(self) -> pd.DataFrame:
        table = pd.DataFrame(sorted(self.titles.items()), columns=["code", "title"])
        return table.assign(is_group=~table.code.isin(self.codes))

    def prefix(self, position: int, length: int) -> str:
        """The group that the first digits of the code at this position make."""
        code = self.codes[position]
        if length >= len(self.parts[position]):
            return code
        digits = "".join(self.parts[position][:length])
        return (self._soc_group(code[:7], length) if SOC.match(code) and length > 1 else None) or digits

    def members(self, code: str) -> list[int]:
        """The positions of the codes that a code, a group or a pattern such as 111_2 stands for."""
        if OPEN not in code or code in self._members or not self.has_digits:
            return self._members.get(code, [])
        given = {place: part for place, part in enumerate(parts(code)) if part != OPEN}
        fitting = (all(own[place : place + 1] == (part,) for place, part in given.items()) for own in self.parts)
        return [position for position, fits in enumerate(fitting) if fits and given]

    def recognised(self, cells: pd.Series) -> pd.Series:
        """A column of codes as this taxonomy spells them. Missing where it has no such code."""
        written = each(cells, _respelt)
        numbers = written[written.str.isdigit().fillna(False)]
        usual = int(numbers.str.len().mode().max()) if len(numbers) else 0
        # Whether 11 among codes of three digits is a group or 011 shows in the rest of the column.
        short = numbers[numbers.str.len() < usual].unique()
        lost_zeros = not numbers.str.startswith("0").any() and all(self.members(code.zfill(usual)) for code in short)
        width = usual if lost_zeros else 0
        return each(written, lambda code: next(filter(self.members, self._readings(code, width)), None))

    def _readings(self, code: str, width: int) -> list[str]:
        readings, full = [code, code.upper()], len(self.codes[0])
        if code.isdigit():
            readings = [code.zfill(width), code, code.zfill(full), f"{code[:2]}-{code[2:]}"]
            if not self.has_digits:
                readings.append(self._by_number.get(code.lstrip("0"), ""))
            elif len(code) == full:  # surveys write ISCO's group 21 as 2100
                readings.append(code.rstrip("0"))
        while "." in code:  # O*NET and ESCO subdivide SOC and ISCO
            readings.append(code := code.rpartition(".")[0])
        return readings

    def _soc_group(self, code: str, length: int) -> str | None:
        if length == 6:
            return code
        # By order and not by digits, since the physicians of 29-1210 run on to 29-1229.
        zeros, shared = {2: ("0000", 2), 3: ("00", 4), 4: ("00", 4), 5: ("0", 5)}[length]
        earlier = reversed(self._groups[: bisect(self._groups, code)])
        group = next((group for group in earlier if group.endswith(zeros)), "")
        return group if group[:shared] == code[:shared] else None

    @cached_property
    def _groups(self) -> list[str]:
        return sorted(set(self.titles) - set(self.codes))

    @cached_property
    def _by_number(self) -> dict[str, str]:
        return {code.lstrip("0"): code for code in self.codes}

    @cached_property
    def _members(self) -> dict[str, list[int]]:
        below: defaultdict[str, list[int]] = defaultdict(list)
        for position, own in enumerate(self.parts):
            for length in range(1, len(own)):
                for name in {self.prefix(position, length), "".join(own[:length])}:
                    if (self.has_digits or name in self.titles) and below[name][-1:] != [position]:
                        below[name].append(position)
        return dict(below) | {code: [position] for position, code in enumerate(self.codes)}


def _respelt(code: str) -> str:
    for written, spelling in _RESPELT:
        code = written.sub(spelling, code)
    return code
