"""Find the columns that a job needs under the names that users give them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from laborlens.runtime.errors import UserError


def spelling(name: object) -> str:
    """`Date Posted`, `date_posted` and `datePosted` are one name."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


@dataclass(frozen=True)
class Columns:
    # Each of our names with its usual spellings, the likeliest first.
    aliases: Mapping[str, Sequence[str]]
    # One column of each group must be there.
    required: Sequence[Sequence[str]]
    # The user's `columns.NAME=THEIRS`. None where the job offers no such setting for this file.
    mapped: Mapping[str, str] | None = field(default=None)
    # For a table in which a row with nothing in it still stands for someone.
    keeps_blank_rows: bool = False

    def match(self, header: Iterable[str]) -> dict[str, str]:
        """Their name for each of ours that is there."""
        names = list(header)
        theirs = {spelling(name): name for name in reversed(names)}
        mapped = self.mapped or {}
        found = {
            ours: name if name in names else theirs[spelling(name)]
            for ours, name in mapped.items()
            if spelling(name) in theirs
        }
        for ours, aliases in self.aliases.items():
            usual = (theirs.get(spelling(alias)) for alias in (ours, *aliases))
            name = next((name for name in usual if name and name not in found.values()), None)
            if name and ours not in mapped:
                found[ours] = name
        return found

    def satisfied_by(self, header: Iterable[str]) -> bool:
        found = self.match(header)
        return all(any(name in found for name in group) for group in self.required)

    def check(self, header: Sequence[str], file: str) -> None:
        found = self.match(header)
        has = f"It has: {', '.join(name[:40] for name in header[:30])}."
        for ours, name in (self.mapped or {}).items():
            if ours not in found:
                raise UserError(f"{file} has no column {name}, which columns.{ours} names. {has}")
        for group in self.required:
            if not any(name in found for name in group):
                cure = "Rename it in the file." if self.mapped is None else f"Name it with columns.{group[0]}=NAME."
                raise UserError(f"{file} has no {' or '.join(group[:6])} column. {has} {cure}")
