"""Which years the postings cover whole."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

# With less than this share of the usual postings, a year or a month holds only stray dates.
_STRAY_YEAR, _STRAY_MONTH = 0.05, 0.1
_ENOUGH_MONTHS = 2 / 3


def whole_years(per_year: Mapping[int, int], per_month: Mapping[str, int]) -> list[int]:
    """All years but those that cover far fewer months than is usual, or begin or end the data part-way.

    What is usual is not always January to December: a crawl each autumn sees mostly autumn's postings.
    """
    if not per_year:
        return []
    sizes = np.array(list(per_year.values()))
    # Of the years with any weight, so that a hundred stray ones do not become the norm.
    usual_size = np.median(sizes[sizes >= 0.001 * sizes.max()])
    solid = sorted(year for year, postings in per_year.items() if postings >= _STRAY_YEAR * usual_size)
    months = {year: covered for year, covered in _covered_months(per_month).items() if year in solid}
    if not months:
        return solid
    usual_start = np.quantile([min(covered) for covered in months.values()], 0.5, method="lower")
    usual_end = np.quantile([max(covered) for covered in months.values()], 0.5, method="higher")
    usual_count = np.median([len(covered) for covered in months.values()])
    first = next(year for year in solid if year not in months or min(months[year]) <= usual_start)
    last = next(year for year in reversed(solid) if year not in months or max(months[year]) >= usual_end)
    thin = {year for year, covered in months.items() if len(covered) < _ENOUGH_MONTHS * usual_count}
    return [year for year in sorted(per_year) if first <= year <= last and year not in thin]


def _covered_months(per_month: Mapping[str, int]) -> dict[int, list[int]]:
    """For each year, from counts keyed YYYY-MM."""
    counts: dict[int, dict[int, int]] = defaultdict(dict)
    for key, postings in per_month.items():
        counts[int(key[:4])][int(key[5:])] = postings
    return {
        year: [month for month, postings in months.items() if postings >= _STRAY_MONTH * sum(months.values()) / 12]
        for year, months in counts.items()
    }
