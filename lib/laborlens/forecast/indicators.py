"""Three semantic indicators of a firm-year: its speed towards the AI frontier, its spread, and its distance."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from laborlens.forecast.settings import IndicatorSettings
from laborlens.runtime.schemas import SCHEMAS

ALL_SECTORS = ""
# A covariance needs many more rows than columns.
_ROWS_PER_COMPONENT = 10

# (sector, year) -> (number of frontier postings, sum of their embeddings)
Frontiers = dict[tuple[str, int], tuple[int, np.ndarray]]


@dataclass(frozen=True)
class Embedded:
    """Postings (firm_id, year, sector, aife) and their unit-length embeddings, row for row."""

    postings: pd.DataFrame
    embeddings: np.ndarray

    def take(self, rows: np.ndarray) -> "Embedded":
        return Embedded(self.postings.iloc[rows], self.embeddings[rows])

    def grouped(self, column: str) -> Iterator[tuple[Any, "Embedded"]]:
        for key, rows in sorted(self.postings.groupby(column).indices.items()):
            yield key, self.take(rows)


def frontier_sums(embedded: Embedded, frontier_score: float) -> Frontiers:
    """Sums, so that shards can be added up and a firm's own postings taken out again."""
    sums: Frontiers = {}
    rows = np.flatnonzero(embedded.postings.aife.to_numpy() >= frontier_score)
    chosen = embedded.postings.iloc[rows]
    for row, sector, year in zip(rows, chosen.sector, chosen.year, strict=True):
        for key in {(ALL_SECTORS, int(year)), (_sector_key(sector), int(year))}:
            add(sums, key, 1, embedded.embeddings[row])
    return sums


def add(sums: Frontiers, key: tuple[str, int], postings: int, total: np.ndarray) -> None:
    before = sums.get(key, (0, np.zeros(len(total))))
    sums[key] = (before[0] + postings, before[1] + total)


def whitening(sample: np.ndarray, components: int) -> np.ndarray:
    """W such that |d @ W| is d's Mahalanobis length among the top components, under a shrunk covariance."""
    from sklearn.covariance import ledoit_wolf

    kept = min(components, sample.shape[1], len(sample) // _ROWS_PER_COMPONENT)
    if kept == 0:
        return np.full((sample.shape[1], 1), np.nan)
    centred = sample - sample.mean(axis=0, dtype=np.float64)
    axes = np.linalg.eigh(centred.T @ centred).eigenvectors[:, -kept:]
    variances, rotation = np.linalg.eigh(ledoit_wolf(centred @ axes)[0])
    return axes @ rotation / np.sqrt(np.maximum(variances, 1e-12))


def compute(
    embedded: Embedded,
    frontiers: Frontiers,
    whitenings: Mapping[int, np.ndarray],
    min_postings: int,
    settings: IndicatorSettings,
) -> pd.DataFrame:
    """A row for each firm-year and each origin from that year on. `embedded` holds whole firms.

    `whitenings` has one matrix for each origin, fitted on postings up to it.
    """
    sizes = embedded.postings.groupby("firm_id").year.transform("size").to_numpy()
    rows = []
    for firm, own in embedded.take(np.flatnonzero(sizes >= min_postings)).grouped("firm_id"):
        own_frontier = frontier_sums(own, settings.frontier_score)
        earlier: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        for year, cell in own.grouped("year"):
            if len(cell.embeddings) < min_postings:
                continue
            kind, frontier = _frontier(frontiers, own_frontier, cell, int(year), settings.min_frontier)
            vectors = cell.embeddings.astype(np.float64)
            centre = vectors.mean(axis=0)
            row = {"firm_id": firm, "year": year, "frontier": kind, "dispersion": _spread(vectors)}
            if year - 1 in earlier:
                old_centre, old_frontier = earlier[year - 1]
                was = _cosine(old_centre, old_frontier)
                row |= {
                    "velocity": _cosine(centre, frontier) - was,
                    "own_move": _cosine(centre, old_frontier) - was,
                }
            earlier[year] = (centre, frontier)
            for origin, matrix in whitenings.items():
                if year <= origin:
                    rows.append(row | {"origin": origin, "distance": _distance((vectors - frontier) @ matrix)})
    return pd.DataFrame(rows, columns=SCHEMAS["indicators"].names)


def _frontier(everyone: Frontiers, own: Frontiers, cell: Embedded, year: int, least: int) -> tuple[str, np.ndarray]:
    """The mean of other firms' frontier postings: in the sector if it has enough, or else in all sectors."""
    sectors = cell.postings.sector.dropna()
    sector = _sector_key(sectors.mode().iloc[0]) if len(sectors) else ALL_SECTORS
    nothing = (0, np.zeros(cell.embeddings.shape[1]))
    for key in ((sector, year), (ALL_SECTORS, year)):
        (postings, total), (own_postings, own_total) = everyone.get(key, nothing), own.get(key, nothing)
        if postings - own_postings >= least:
            return "sector" if key[0] else "all sectors", (total - own_total) / (postings - own_postings)
    return "none", np.full(cell.embeddings.shape[1], np.nan)


def _distance(offsets: np.ndarray) -> float:
    """Noise lengthens the mean of few postings. Uncorrected, distance would partly measure firm size."""
    squared = (offsets.mean(axis=0) ** 2).sum() - _spread(offsets) / len(offsets)
    return float(np.sqrt(np.maximum(squared, 0)))


def _spread(vectors: np.ndarray) -> float:
    return float(vectors.var(axis=0, ddof=1).sum()) if len(vectors) > 1 else np.nan


def _cosine(left: np.ndarray, right: np.ndarray) -> float:
    return float(left @ right / (np.linalg.norm(left) * np.linalg.norm(right)))


def _sector_key(sector: Any) -> str:
    return sector.casefold() if isinstance(sector, str) else ALL_SECTORS
