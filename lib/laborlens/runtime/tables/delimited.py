"""CSV, with commas, semicolons, tabs or bars."""

import csv
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from laborlens.runtime.errors import UserError
from laborlens.runtime.sources import Source
from laborlens.runtime.tables import text
from laborlens.runtime.tables.columns import Columns
from laborlens.runtime.tables.grid import HEAD_ROWS, Header, find_header
from laborlens.runtime.tables.rows import Reject, Row

_SEPARATORS = ",;\t|"
_MAX_CELL = 2**24


def read(source: Source, columns: Columns, encoding: str | None) -> Iterator[Row | Reject]:
    csv.field_size_limit(_MAX_CELL)
    lines = text.lines(source, encoding)
    head = list(islice(lines, HEAD_ROWS))
    separator, skipped = _layout(head, columns)
    last_line = ""

    def body() -> Iterator[str]:
        nonlocal last_line
        for last_line in chain(head[skipped:], lines):  # noqa: UP028 - the loop below looks at it
            yield last_line

    reader = csv.reader(body(), delimiter=separator, skipinitialspace=True, strict=True)
    header = None
    ragged = False
    while True:
        first = skipped + reader.line_num + 1
        place = f"line {first}"
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            if "end of data" in str(error):
                raise UserError(
                    f"{source.name} is cut short, or the quote that opens on {place} is never closed. Mend it there."
                ) from None
            last = skipped + reader.line_num
            yield Reject(place if last == first else f"lines {first}-{last}", "malformed CSV", str(error))
            continue
        if header is None:
            header = Header(cells)
        elif row := header.row(place, cells):
            short = len(cells) < len(header.names)
            # Some programs leave off empty cells at the end of a row. One such row, unfinished, is a cut.
            if short and not ragged and not last_line.endswith(("\n", "\r")):
                raise source.cut_short()
            ragged |= short
            yield row


def _layout(head: list[str], columns: Columns) -> tuple[str, int]:
    """The separator under which a header is most recognisable, and the number of lines above that header."""
    layouts = []
    for separator in _SEPARATORS:
        starts, rows = _rows(head, separator)
        position, merit = find_header(rows, columns)
        layouts.append((merit, separator, starts[position]))
    _, separator, skipped = max(layouts, key=lambda layout: layout[0])
    return separator, skipped


def _rows(lines: Iterable[str], separator: str) -> tuple[list[int], list[list[str]]]:
    reader = csv.reader((line[: _MAX_CELL // HEAD_ROWS] for line in lines), delimiter=separator, skipinitialspace=True)
    starts, rows = [0], []
    for cells in reader:
        starts.append(reader.line_num)
        rows.append(cells)
    return starts, rows
