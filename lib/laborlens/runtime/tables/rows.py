"""What the readers yield."""

from typing import Any, NamedTuple


class Row(NamedTuple):
    """Cells by the file's own column names. They are text, or typed where the format has types."""

    place: str
    cells: dict[str, Any]


class Labelled(str):
    """A number that a Stata file shows as a label."""

    code: int

    def __new__(cls, label: str, code: int = 0) -> "Labelled":
        cell = super().__new__(cls, label)
        cell.code = code
        return cell


class Reject(NamedTuple):
    """`reason` is one of a few, which the ledger counts; `detail` is about this row alone."""

    place: str
    reason: str
    detail: str = ""

    def explanation(self) -> str:
        return f"{self.reason}: {self.detail}" if self.detail else self.reason
