"""Hashes that are the same in every process and on every machine."""

import hashlib
import json


def digest(*parts: object, length: int = 20) -> str:
    """Hex digest of JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:length]


def uniform(*parts: object) -> float:
    """A draw from [0, 1) that depends on nothing but `parts`, so not on row order or workers."""
    return int(digest(*parts, length=13), 16) / 16**13
