"""Rows under a header, for CSV files and spreadsheets alike."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from laborlens.runtime.tables.cells import is_empty
from laborlens.runtime.tables.columns import Columns
from laborlens.runtime.tables.rows import Reject, Row

# How far down a header is looked for.
HEAD_ROWS = 50

Cells = Sequence[Any]


def find_header(head: Sequence[Cells], columns: Columns) -> tuple[int, tuple[int, int]]:
    """The header's position, and how good it is. Titles and notes may stand above it."""

    def merit(cells: Cells) -> tuple[int, int]:
        filled = [str(cell) for cell in cells if not is_empty(cell)]
        known = len(columns.match(cell for cell in filled if len(cell) < 200))
        return known, len(filled)

    merits = [merit(cells) for cells in head] or [(0, 0)]
    best = max(merits)
    if best[0] == 0:
        # No name is known, so take the first row of the usual width. The message will list its cells.
        widths = Counter(width for _, width in merits if width)
        best = (0, max(widths, key=lambda width: (widths[width], width), default=0))
    return merits.index(best), best


class Header:
    def __init__(self, cells: Cells, keeps_blank_rows: bool = False) -> None:
        self._keeps_blank_rows = keeps_blank_rows
        self._cells = list(cells)
        self._unnamed: list[str] = []
        self.names: list[str] = []
        for number, cell in enumerate(cells, 1):
            name = f"column_{number}" if is_empty(cell) else str(cell).strip()
            self.names.append(f"{name}_{number}" if name in self.names else name)
            if is_empty(cell):
                self._unnamed.append(self.names[-1])

    def row(self, place: str, cells: Cells) -> Row | Reject | None:
        """None for a blank row, or the header again, as in files that were joined."""
        if not self._keeps_blank_rows and (all(map(is_empty, cells)) or cells == self._cells):
            return None
        if len(cells) == len(self.names) and not self._unnamed:
            return Row(place, dict(zip(self.names, cells, strict=True)))
        if not all(map(is_empty, cells[len(self.names) :])):
            return Reject(place, "more cells than the header has", "is a separator in the text unquoted?")
        named = dict.fromkeys(self.names) | dict(zip(self.names, cells, strict=False))
        for name in self._unnamed:
            if is_empty(named[name]):
                del named[name]
        return Row(place, named)
