"""Dates in the spellings that people and websites use. An ambiguous one is never guessed."""

import re
from collections.abc import Iterable
from datetime import date, timedelta
from functools import cache, lru_cache
from typing import Any, NamedTuple

from laborlens.runtime.errors import UserError
from laborlens.runtime.tables.cells import to_text
from laborlens.runtime.tables.settings import DateOrder

# Outside these, a date is a placeholder such as 1970-01-01 or 9999-12-31.
YEARS = range(1900, 2100)
_PLACEHOLDERS = {date(1970, 1, 1), date(1900, 1, 1)}
_LANGUAGES = (
    "en",
    "de",
    "fr",
    "es",
    "it",
    "pt",
    "nl",
    "pl",
    "sv",
    "da",
    "nb",
    "fi",
    "cs",
    "ro",
    "hu",
    "tr",
    "ru",
    "id",
)

_YEAR_FIRST = re.compile(r"(?<!\d)(\d{4})\s*[-/.年년]\s*(\d\d?)(?:\s*[-/.月월]\s*(\d\d?))?(?!\d)")
_YEAR_LAST = re.compile(r"(?<![\d:])(\d\d?)\s*([-/.])\s*(\d\d?)\s*\2\s*(\d{4}|\d\d)(?![\d:])")
# Programs write this with the year first, and people with the year last.
_TWO_DIGITS_EACH = re.compile(r"\d\d-\d\d-\d\d")
_MONTH_YEAR = re.compile(r"(\d\d?)[-/.](\d{4})")
_COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)(?:T.*|\d{4}|\d{6})?")
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?(\s*(GMT|UTC)?[+-]\d\d:?\d\d)?")


class When(NamedTuple):
    """`day` is None where only the year is certain."""

    year: int
    day: date | None


def to_date(cell: Any, order: DateOrder | None = None) -> When | None:
    """The calendar date as it is written, whatever its time zone. None if there is none."""
    text = to_text(cell)
    return _parse(" ".join(text.split()), order) if text and len(text) < 200 else None


def is_ambiguous(cell: Any) -> bool:
    """Whether it needs an order to be read: 01/02/2024 does, and 01/01/2024 and 13/02/2024 do not."""
    when = to_date(cell)
    return when is not None and when.day is None and to_date(cell, "day-first") != when


def evident_order(cell: Any) -> DateOrder | None:
    if not isinstance(cell, str) or _YEAR_FIRST.match(cell.strip()) or not (match := _YEAR_LAST.search(cell[:200])):
        return None
    if _TWO_DIGITS_EACH.fullmatch(match[0]):
        return None
    first, second = int(match[1]), int(match[3])
    if second <= 12 < first <= 31:
        return "day-first"
    return "month-first" if first <= 12 < second <= 31 else None


def column_order(cells: Iterable[tuple[str, Any]], column: str) -> DateOrder | None:
    """The order that a column's (place, cell) pairs prove. None if no cell needs one."""
    proofs: dict[DateOrder, str] = {}
    ambiguous = None
    for place, cell in cells:
        if order := evident_order(cell):
            proofs.setdefault(order, f"{cell.strip()} on {place}")
        elif ambiguous is None and is_ambiguous(cell):
            ambiguous = f"{cell.strip()} on {place}"
    if len(proofs) == 1:
        return next(iter(proofs))
    if ambiguous is None:
        return None
    cause = f"it has both {' and '.join(proofs.values())}" if proofs else "no day in it is above 12"
    raise UserError(
        f"{column} is ambiguous: {ambiguous} can be read two ways, and {cause}. "
        "Set read.dates=day-first or read.dates=month-first."
    )


@lru_cache(maxsize=2**14)
def _parse(text: str, order: DateOrder | None) -> When | None:
    try:
        when = _read(text, order)
    except (ValueError, OverflowError):
        return None
    return when if when and when.year in YEARS and when.day not in _PLACEHOLDERS else None


def _read(text: str, order: DateOrder | None) -> When | None:
    if re.fullmatch(r"\d{4}(\.0+)?", text):
        return When(int(text[:4]), None)
    if re.fullmatch(r"[3-6]\d{4}([.,]\d+)?", text):  # Excel's count of days; a lower one may be Stata's
        return _on(date(1899, 12, 30) + timedelta(int(text[:5])))
    if re.fullmatch(r"\d{10}(\d{3}|\.\d+)?", text):  # Unix seconds or milliseconds
        return _on(date(1970, 1, 1) + timedelta(seconds=int(text[:10])))
    if match := _COMPACT.fullmatch(text) or _YEAR_FIRST.match(text):
        return _from_parts(int(match[1]), int(match[2]), int(match[3]) if match[3] else None)
    if match := _YEAR_LAST.search(text):
        if order == "year-first":
            return _from_parts(_full_year(match[1]), int(match[3]), int(match[4]))
        if order is None and _TWO_DIGITS_EACH.fullmatch(match[0]):
            return None
        return _year_last(match, evident_order(text) or order)
    if match := _MONTH_YEAR.fullmatch(text):
        return _from_parts(int(match[2]), int(match[1]), None)
    if when := _with_month_name(_CLOCK.sub(" ", text)):
        return when
    match = _YEAR_FIRST.search(text)
    return _read(match[0], order) if match and match[3] else None


def _year_last(match: re.Match[str], order: DateOrder | None) -> When:
    first, second, year = int(match[1]), int(match[3]), _full_year(match[4])
    # No country writes month.day.year with dots.
    if order == "day-first" or first == second or (order is None and match[2] == "."):
        return _on(date(year, second, first))
    either = _on(date(year, first, second))
    return either if order else When(year, None)


def _with_month_name(text: str) -> When | None:
    months = _months()
    # The last name is the month: Spanish and Italian "mar" is also Tuesday.
    named = [months[word] for word in re.findall(r"[^\W\d_]+", text.casefold()) if word in months]
    numbers = re.findall(r"\d+", text)
    years = [number for number in numbers if len(number) == 4]
    days = [number for number in numbers if len(number) <= 2]
    if named and len(years) == 1 and len(days) <= 1:
        return _from_parts(int(years[0]), named[-1], int(days[0]) if days else None)
    if named and not years and len(days) == 2:
        return _from_parts(_full_year(days[1]), named[-1], int(days[0]))
    return None


def _from_parts(year: int, month: int, day: int | None) -> When:
    """A month with no day stands for its first."""
    return _on(date(year, month, 1 if day is None else day))


def _on(day: date) -> When:
    return When(day.year, day)


def _full_year(digits: str) -> int:
    return int(digits) if len(digits) == 4 else int(digits) + (2000 if int(digits) < 69 else 1900)


@cache
def _months() -> dict[str, int]:
    """Month names and abbreviations, less those that mean different months in two languages."""
    from babel import Locale

    meanings: dict[str, set[int]] = {"sept": {9}, "mrz": {3}}
    for language in _LANGUAGES:
        for context in ("format", "stand-alone"):
            for width in ("wide", "abbreviated"):
                for number, name in Locale(language).months[context][width].items():
                    meanings.setdefault(name.casefold().rstrip("."), set()).add(number)
    return {name: min(numbers) for name, numbers in meanings.items() if len(numbers) == 1}
