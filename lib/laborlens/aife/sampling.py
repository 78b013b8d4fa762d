"""Which postings the teacher labels, and which labels validate the student."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from laborlens.runtime.hashing import uniform

UNDATED = 0


def candidates(postings: pd.DataFrame, method: str, size: int, per_year: Mapping[int, int], seed: int) -> pd.DataFrame:
    """One shard's postings that may be drawn, each with its random draw."""
    if method == "longest":
        placed = postings.dropna(subset=["firm_id", "year"])
        longest_first = placed.assign(length=placed.text.str.len()).sort_values(
            ["length", "posting_id"], ascending=False
        )
        postings = longest_first.drop_duplicates(["firm_id", "year"])
    drawn = postings.assign(
        year=postings.year.fillna(UNDATED).astype(int),
        draw=np.array([uniform(seed, "sample", posting) for posting in postings.posting_id], dtype=float),
    )[["posting_id", "year", "draw"]]
    if method == "longest":
        return drawn
    # Only a year's lowest draws can be chosen, so the rest need not reach the driver.
    return drawn[drawn.draw * drawn.year.map(per_year) < 2 * size + 100]


def choose(drawn: pd.DataFrame, size: int) -> pd.DataFrame:
    """Years take turns, so the sample stays even over time wherever a cap on money cuts it off."""
    turn = drawn.groupby("year").draw.rank(method="first")
    return drawn.assign(turn=turn).sort_values(["turn", "draw"]).head(size)


def held_out(group: pd.Series, share: float, seed: int) -> np.ndarray:
    """Whole groups of labels, since a firm's postings share their wording."""
    sizes = group.value_counts()
    chosen, room = [], share * len(group)
    for name in sorted(sizes.index, key=lambda name: uniform(seed, "validation", name)):
        if sizes[name] <= room:
            chosen.append(name)
            room -= sizes[name]
    return group.isin(chosen or [sizes.idxmin()]).to_numpy()
