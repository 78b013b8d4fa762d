"""Callaway and Sant'Anna's effect of each cohort in each period, from diff-diff, and means of those."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from laborlens.causal.regression import Model
from laborlens.causal.settings import EventSettings
from laborlens.causal.study import Unidentified


@dataclass(frozen=True)
class Cells:
    # cohort, period, estimate, se, treated, untreated
    table: pd.DataFrame
    # By cluster and cell: the sum of the influence function, and the numbers of treated and of untreated series.
    influence: sparse.csc_array
    treated: sparse.csc_array
    untreated: sparse.csc_array
    # Whether each row's series is in any cell.
    is_used: np.ndarray

    def mean(self, chosen: pd.Series) -> tuple[float, np.ndarray, int]:
        """The chosen cells' mean over treated firms, its influence by cluster, and the clusters on its thinner side.

        A cell that is chosen by a fraction counts for that much.

        The weights are estimates too. The library corrects for that by whole cohorts, which on an unbalanced panel
        makes the errors a quarter too small. Here it is by the firms in each cell, which on a balanced one is the same.
        """
        own = np.flatnonzero(chosen)
        parts, effects = chosen.to_numpy(float)[own], self.table.estimate.to_numpy()[own]
        counts, treated = self.table.treated.to_numpy()[own] * parts, self.treated[:, own]
        mean = counts @ effects / counts.sum()
        influence = self.influence[:, own] @ counts + treated @ ((effects - mean) * parts)
        informative = min(np.count_nonzero(side @ counts) for side in (treated, self.untreated[:, own]))
        return mean, influence / counts.sum(), int(informative)


def cells(rows: pd.DataFrame, model: Model, settings: EventSettings) -> Cells:
    """Each cell compares firms that are seen in both of its periods."""
    from diff_diff import CallawaySantAnna

    series = pd.factorize(rows.series, sort=True)[0]
    covariates = {f"x{number}": rows[name] for number, name in enumerate(model.regressors[1:])}
    data = rows[["period"]].assign(id=series, y=rows[model.outcome], g=rows.cohort.fillna(0).astype(int), **covariates)
    estimator = CallawaySantAnna(
        control_group=settings.comparison,
        base_period=settings.base_period,
        estimation_method=settings.method,
        # R trims only scores that are all but 0 or 1. The library's 1% would touch every small cohort.
        pscore_trim=1e-6,
    )
    try:
        found = estimator.fit(data, "y", "id", "period", "g", list(covariates) or None)
    except (ValueError, np.linalg.LinAlgError) as error:
        raise Unidentified(f"no cohort can be compared ({str(error).splitlines()[0]})") from None
    usable = {place: cell for place, cell in found.group_time_effects.items() if np.isfinite(cell["se"])}
    if not any(period >= cohort for cohort, period in usable):
        raise Unidentified("no adopter is seen before and after beside an untreated firm")
    table = pd.DataFrame(
        [(*place, cell["effect"], cell["se"], cell["n_treated"], cell["n_control"]) for place, cell in usable.items()],
        columns=["cohort", "period", "estimate", "se", "treated", "untreated"],
    )
    clusters = rows.groupby(model.clusters[0]).ngroup().groupby(series).first().to_numpy()
    # The library has no public way to its influence functions. The comparisons with R guard this one.
    parts = [found._aggregation_kit.influence[place] for place in usable]

    def by_cluster(side: str, values: list[np.ndarray]) -> sparse.csc_array:
        places = [clusters[part[f"{side}_idx"]] for part in parts]
        columns = np.repeat(np.arange(len(parts)), list(map(len, places)))
        return sparse.csc_array(
            (np.concatenate(values), (np.concatenate(places), columns)), (clusters.max() + 1, len(parts))
        )

    sides = ("treated", "control")
    of_treated, of_untreated = (by_cluster(side, [part[f"{side}_inf"] for part in parts]) for side in sides)
    treated, untreated = (by_cluster(side, [np.ones(len(part[f"{side}_idx"])) for part in parts]) for side in sides)
    is_used = np.zeros(len(clusters), bool)
    is_used[np.concatenate([part[f"{side}_idx"] for part in parts for side in sides])] = True
    return Cells(table, of_treated + of_untreated, treated, untreated, is_used[series])
