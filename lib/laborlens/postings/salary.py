"""A salary as one number, where it is a number or a range."""

import re
from typing import Any

from laborlens.runtime.tables.cells import is_missing, to_number, to_text

_CURRENCIES = {"€": "EUR", "£": "GBP", "₹": "INR", "zł": "PLN"}
_CURRENCY = re.compile(r"[$€£¥₹]|zł|(?<![A-Za-z])[A-Z]{3}(?![A-Za-z])")
_RANGE = re.compile(r"(?<=[\dkK])\s*(?:[-–—]|to|bis)\s*(?=\d)")


def read_salary(cell: Any, mark: str | None = None) -> dict[str, Any]:
    """A range gives its midpoint. What is neither is kept as `salary_text`."""
    if is_missing(cell):
        return {}
    if not isinstance(cell, str):
        return {"salary": to_number(cell)}
    signs = set(_CURRENCY.findall(cell))
    ends = _RANGE.split(" ".join(_CURRENCY.sub("", cell).split()))
    # In "50-60k" the k belongs to both.
    scale = 1000 if ends[-1].lower().endswith("k") else 1
    numbers = [to_number(end.rstrip("kK") if scale > 1 else end, mark) for end in ends]
    amounts = [number for number in numbers if number is not None]
    if len(amounts) != len(ends) or len(ends) > 2 or len(signs) > 1 or (scale > 1 and max(amounts) >= 10_000):
        return {"salary_text": to_text(cell)}
    sign = next(iter(signs), None)
    return {"salary": scale * sum(amounts) / len(amounts), "salary_currency": _CURRENCIES.get(sign or "", sign)}
