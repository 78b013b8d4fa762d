"""Histories in memory: a DataFrame of records, with each career's in order of year.

`record` and `person` number the panel's rows and people, and survive any rearranging. `career` and `position` number
the careers of this frame and their records. `label` is the occupation's place in the taxonomy.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd


def numbered(rows: pd.DataFrame, codes: Sequence[str]) -> pd.DataFrame:
    rows = rows.reset_index(drop=True)
    person = rows.groupby(["survey", "person_id"], sort=False).ngroup()
    label = pd.Index(codes).get_indexer(rows.occupation)
    return rows.assign(
        record=rows.index, person=person, career=person, position=person.groupby(person).cumcount(), label=label
    )


def spans(histories: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The first row of each career, and the row after its last."""
    starts = np.flatnonzero(histories.position.to_numpy() == 0)
    return starts, np.append(starts, len(histories))[1:]


def excerpts(
    histories: pd.DataFrame, starts: np.ndarray, stops: np.ndarray, then: np.ndarray | None = None
) -> pd.DataFrame:
    """Each range of rows as a career of its own, followed by a copy of row `then`, if that is given."""
    lengths = stops - starts + (then is not None)
    ends = np.cumsum(lengths)
    career = np.repeat(np.arange(len(lengths)), lengths)
    position = np.arange(len(career)) - (ends - lengths)[career]
    rows = starts[career] + position
    if then is not None:
        rows[ends - 1] = then
    return histories.iloc[rows].reset_index(drop=True).assign(career=career, position=position)


def of_careers(histories: pd.DataFrame, careers: np.ndarray) -> pd.DataFrame:
    """A career that is named twice comes twice."""
    starts, stops = spans(histories)
    return excerpts(histories, starts[careers], stops[careers])


def up_to(histories: pd.DataFrame, rows: np.ndarray, most: int | None = None) -> pd.DataFrame:
    """For each row, a career that ends in it and has at most `most` records before it."""
    before = histories.position.to_numpy()[rows]
    return excerpts(histories, rows - (before if most is None else np.minimum(before, most)), rows + 1)


def last_rows(histories: pd.DataFrame) -> np.ndarray:
    return spans(histories)[1] - 1


def previous(histories: pd.DataFrame) -> np.ndarray:
    """The label of the record before, or -1."""
    return np.where(histories.position.to_numpy() > 0, np.roll(histories.label.to_numpy(), 1), -1)


def gaps(histories: pd.DataFrame) -> pd.Series:
    return histories.year.diff().where(histories.position > 0)


def ages(histories: pd.DataFrame) -> pd.Series:
    return histories.year - histories.birth_year


def tenures(histories: pd.DataFrame) -> pd.Series:
    """How many records in a row the previous occupation had been held."""
    spell = (histories.label != previous(histories)).cumsum()
    return (spell.groupby(spell).cumcount() + 1).shift().where(histories.position > 0)


def followed(histories: pd.DataFrame, rows: np.ndarray, years: Any, blank: Sequence[str] = ()) -> pd.DataFrame:
    """Each row's career up to it, then a record in the given year with the same covariates, but those to `blank`."""
    longer = excerpts(histories, rows - histories.position.to_numpy()[rows], rows + 1, then=rows)
    longer.loc[last_rows(longer), "year"] = years
    longer.loc[last_rows(longer), list(blank)] = None
    return longer
