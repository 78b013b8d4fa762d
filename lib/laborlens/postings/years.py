"""Which years the postings cover whole."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

# A month or a year with less than this share of the usual postings holds only stray dates.
_STRAY = 0.05


def whole_years(per_year: Mapping[int, int], per_month: Mapping[str, int]) -> list[int]:
    """All years but those at either end that start later, or stop earlier, than is usual in these data.

    The usual span is not always January to December: a crawl each autumn sees mostly autumn's postings.
    """
    years = sorted(per_year)
    if not years:
        return []
    spans = _spans(per_month)
    sizes = np.array([per_year[year] for year in years])
    # Of the years with any weight, so that a hundred stray ones do not become the norm.
    usual_size = np.median(sizes[sizes >= 0.001 * sizes.max()])
    solid = [year for year in years if per_year[year] >= _STRAY * usual_size]
    dated = [spans[year] for year in solid if year in spans]
    if not dated:
        return solid
    usual_start = np.quantile([start for start, _ in dated], 0.5, method="lower")
    usual_end = np.quantile([end for _, end in dated], 0.5, method="higher")
    first = next((year for year in solid if spans.get(year, (1, 12))[0] <= usual_start), solid[0])
    last = next((year for year in reversed(solid) if spans.get(year, (1, 12))[1] >= usual_end), solid[-1])
    return [year for year in years if first <= year <= last]


def _spans(per_month: Mapping[str, int]) -> dict[int, tuple[int, int]]:
    """Each year's first and last month, from counts keyed YYYY-MM."""
    counts: dict[int, dict[int, int]] = defaultdict(dict)
    for key, postings in per_month.items():
        counts[int(key[:4])][int(key[5:])] = postings
    spans = {}
    for year, months in counts.items():
        covered = [month for month, postings in months.items() if postings >= _STRAY * sum(months.values()) / 12]
        spans[year] = (min(covered), max(covered))
    return spans
