"""Find texts that are edits of each other, by MinHash over runs of three words."""

import zlib
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from laborlens.postings.clean import encoded_words

# 32 bands of 4 propose a pair at similarity 0.7 with probability 0.9998, and at 0.5 with 0.87.
_HASHES, _BAND = 128, 4
# Fixed for ever: other constants would regroup the postings of runs that users have stored.
_ODD = np.array([zlib.crc32(b"laborlens %d" % n) * 0x9E3779B97F4A7C15 % 2**64 | 1 for n in range(_HASHES)], np.uint64)
# Within a band's bucket each text meets this many neighbours, which keeps the work linear.
_NEIGHBOURS = 4


def signature(tokens: Sequence[bytes]) -> np.ndarray:
    codes = np.array([*map(zlib.crc32, tokens), *[0] * (3 - len(tokens))], dtype=np.uint64)
    runs = codes[:-2] * _ODD[0] + codes[1:-1] * _ODD[1] + codes[2:] * _ODD[2]
    runs ^= runs >> np.uint64(32)
    return ((runs[:, None] * _ODD).min(axis=0) >> np.uint64(24)).astype(np.uint32)


def signatures(texts: Iterable[str]) -> np.ndarray:
    return stacked([signature(encoded_words(text)) for text in texts])


def stacked(rows: Sequence[np.ndarray]) -> np.ndarray:
    return np.array(rows, dtype=np.uint32).reshape(-1, _HASHES)


def groups(signed: np.ndarray, owners: np.ndarray, threshold: float) -> np.ndarray:
    """A label for each text. Texts of one owner that a chain of close edits joins share theirs."""
    size = len(signed)
    links = [np.empty((2, 0), dtype=np.int64)]
    for band in _bands(signed):
        order = np.lexsort((band, owners))
        for gap in range(1, _NEIGHBOURS + 1):
            left, right = order[:-gap], order[gap:]
            proposed = (band[left] == band[right]) & (owners[left] == owners[right])
            links.append(np.stack([left[proposed], right[proposed]]))
    left, right = np.divmod(np.unique(np.concatenate(links, axis=1).T @ [size, 1]), max(size, 1))
    close = _are_close(signed, left, signed, right, threshold)
    graph = coo_array((np.ones(close.sum(), dtype=bool), (left[close], right[close])), shape=(size, size))
    return connected_components(graph, directed=False)[1]


def resembles_any(signed: np.ndarray, references: np.ndarray, threshold: float) -> np.ndarray:
    """For each text, whether it is one of the references or an edit of one."""
    found = np.zeros(len(signed), dtype=bool)
    for ours, theirs in zip(_bands(signed), _bands(references), strict=True):
        pairs = (
            pd.DataFrame({"band": ours}).reset_index().merge(pd.DataFrame({"band": theirs}).reset_index(), on="band")
        )
        left, right = pairs.index_x.to_numpy(), pairs.index_y.to_numpy()
        found[left[_are_close(signed, left, references, right, threshold)]] = True
    return found


def _bands(signed: np.ndarray) -> np.ndarray:
    return (signed.reshape(len(signed), _HASHES // _BAND, _BAND) * _ODD[:_BAND]).sum(axis=2).T


def _are_close(
    ours: np.ndarray, left: np.ndarray, theirs: np.ndarray, right: np.ndarray, threshold: float
) -> np.ndarray:
    close = np.empty(len(left), dtype=bool)
    for start in range(0, len(left), 2**16):
        part = slice(start, start + 2**16)
        close[part] = (ours[left[part]] == theirs[right[part]]).mean(axis=1) >= threshold
    return close
