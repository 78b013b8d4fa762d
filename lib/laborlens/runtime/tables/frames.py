"""Chosen columns of a table as a DataFrame of text, for tables that are used whole."""

import sys
from collections.abc import Callable, Collection
from typing import Any

import pandas as pd

from laborlens.runtime.errors import UserError
from laborlens.runtime.sources import Source
from laborlens.runtime.tables.cells import to_text
from laborlens.runtime.tables.columns import Columns
from laborlens.runtime.tables.reader import header_of, peek, read_rows
from laborlens.runtime.tables.rows import Labelled, Reject
from laborlens.runtime.tables.settings import ReadSettings

MAX_ROWS = 10_000_000


def checked_header(source: Source, columns: Columns, settings: ReadSettings) -> list[str]:
    if not (header := header_of(peek(source, columns, settings))):
        raise UserError(f"{source.name} holds no rows. Fetch or save it again.")
    columns.check(header, source.name)
    return header


def read_frame(source: Source, columns: Columns, settings: ReadSettings, coded: Collection[str] = ()) -> pd.DataFrame:
    """The columns that are there, under our names, and `where`. A row that cannot be read stops the job.

    A value that Stata labels is read as its label, or in a `coded` column as its number. The other is in NAME_alias.
    """
    names = columns.match(checked_header(source, columns, settings))
    fields = [(ours, theirs, ours in coded) for ours, theirs in names.items()]
    texts: dict[str, list[str | None]] = {name: [] for name in (*names, "where")}
    aliases: dict[str, dict[str, str]] = {}
    for row in read_rows(source, columns, settings):
        if isinstance(row, Reject):
            raise UserError(f"{source.name}, {row.place}: {row.explanation()}")
        if len(texts["where"]) == MAX_ROWS:
            raise UserError(f"{source.name} has over {MAX_ROWS:,} rows, which is the limit. Give a sample of it.")
        texts["where"].append(f"{source.name}, {row.place}")
        for ours, theirs, is_coded in fields:
            cell = row.cells.get(theirs)
            if isinstance(cell, Labelled):
                cell, alias = (str(cell.code), cell.strip()) if is_coded else (cell.strip(), str(cell.code))
                aliases.setdefault(ours, {})[cell] = alias
            text = to_text(cell)
            texts[ours].append(text and sys.intern(str(text)))
    frame = pd.DataFrame(texts, dtype="str")
    return frame.assign(**{f"{name}_alias": frame[name].map(known) for name, known in aliases.items()})


def each(cells: pd.Series, convert: Callable[[Any], Any], dtype: Any = "str") -> pd.Series:
    """Converts each distinct value once. What is missing stays so."""
    positions, values = pd.factorize(cells)
    converted = pd.Series([*map(convert, values), None], dtype=dtype)
    return converted.iloc[positions].set_axis(cells.index)
