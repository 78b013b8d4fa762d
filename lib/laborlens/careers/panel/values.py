"""Typed values from a panel's cells."""

import re

import pandas as pd

from laborlens.runtime.errors import UserError
from laborlens.runtime.tables.cells import decimal_mark, is_missing, to_number, to_text
from laborlens.runtime.tables.columns import spelling
from laborlens.runtime.tables.dates import to_date
from laborlens.runtime.tables.frames import each

_SPLITS = {"train": "train|training", "valid": "valid|validation|val|dev", "test": "test|testing"}


def stated(cells: pd.Series) -> pd.Series:
    return each(cells, lambda cell: None if _is_missing(cell) else cell)


def ids(cells: pd.Series) -> pd.Series:
    return each(stated(cells), lambda cell: re.sub(r"^(\d+)\.0$", r"\1", cell))


def years(rows: pd.DataFrame, name: str, survey_codes: bool = False) -> pd.Series:
    """From years or dates. With `survey_codes`, zero and negative numbers are missing."""

    def year(cell: str) -> float | None:
        number = to_number(cell)
        if number is None or number > 10**7:
            when = to_date(cell) or to_date(cell, "day-first")
            number = when.year if when else None
        return number if number and 1800 <= number <= 2200 and number == int(number) else None

    cells = stated(rows[name])
    if survey_codes:
        cells = cells.mask(each(cells, to_number, float) <= 0)
    # A footer or a wave that was missed has no occupation, and need not have a readable year.
    needed = cells.where(rows.person_id.notna() & rows.occupation.notna())
    return _checked(rows, name, needed, each(cells, year, float), "a year of four digits, or a date")


def ages(rows: pd.DataFrame) -> pd.Series:
    """In whole years. Zero and negative numbers are missing."""
    cells = stated(rows.age)
    numbers = _checked(rows, "age", cells.where(rows.occupation.notna()), _numbers(cells), "a number")
    return numbers.where(numbers > 0).floordiv(1)


def amounts(rows: pd.DataFrame, name: str) -> pd.Series:
    cells = stated(rows[name])
    numbers = _numbers(cells)
    return _checked(rows, name, cells, numbers.mask(numbers < 0), "a number that is not negative")


def splits(rows: pd.DataFrame) -> pd.Series:
    def split(cell: str) -> str | None:
        return next((name for name, pattern in _SPLITS.items() if re.fullmatch(pattern, spelling(cell))), None)

    cells = stated(rows.split)
    return _checked(rows, "split", cells, each(cells, split), "train, valid or test")


def categories(cells: pd.Series, keep_case: bool = False) -> pd.Series:
    """One spelling for each value, on one line. "None" may be a degree, so it is kept."""
    cells = each(cells, lambda cell: None if _is_missing(cell) and cell.lower() != "none" else " ".join(cell.split()))
    numbers = _numbers(cells)
    if numbers.notna().equals(cells.notna()):
        return each(numbers, to_text)
    return cells if keep_case else cells.str.lower()


def _is_missing(cell: str) -> bool:
    return is_missing(cell) or re.fullmatch(r"\.[a-z]", cell) is not None  # Stata's .a to .z


def _numbers(cells: pd.Series) -> pd.Series:
    mark = decimal_mark(cells.dropna().unique())
    return each(cells, lambda cell: to_number(cell, mark), float)


def _checked(rows: pd.DataFrame, name: str, cells: pd.Series, values: pd.Series, wanted: str) -> pd.Series:
    if len(bad := rows[cells.notna() & values.isna()]):
        raise UserError(
            f"{bad['where'].iloc[0]}: {name} is {bad[name].iloc[0][:40]!r}. It must be {wanted}. "
            f"Mend it, or use recode.{name}.OLD=NEW."
        )
    return values
