"""Forecasts of AI intensity, and the warnings that they imply."""

import pandas as pd

from laborlens.forecast import forecaster, warnings
from laborlens.forecast.settings import ForecastSettings, WarningSettings
from laborlens.runtime import storage
from laborlens.runtime.ledger import Sieve
from laborlens.runtime.output import Output
from laborlens.runtime.schemas import SCHEMAS
from laborlens.runtime.shards import pending
from laborlens.runtime.stage import Summary
from laborlens.runtime.workspace import Shard, Workspace
from laborlens.training.distributed import on_workers

_RESTARTS = 3


def make_forecasts(
    work: Workspace, index: Output, indicators: Output, settings: ForecastSettings, seed: int
) -> Summary:
    origins = [str(origin) for origin in indicators.facts["origins"]]

    def from_each_origin() -> None:
        firm_years, semantic = index.frame("index"), indicators.frame("indicators")
        # The indicators have a row for each whole year with enough postings, so they define the panel.
        latest = firm_years.merge(semantic[semantic.origin == int(origins[-1])], on=["firm_id", "year"])
        for origin in pending(work, origins):
            panel = firm_years.merge(semantic[semantic.origin == int(origin)], on=["firm_id", "year"])
            made = forecaster.forecast(panel, int(origin), settings, seed)
            named = made.table.merge(panel[["firm_id", "employer"]].drop_duplicates("firm_id"), on="firm_id")
            storage.write_json(work.folder / "horizons" / f"{origin}.json", made.horizons)
            work.save(origin, Shard({"forecasts": forecaster.with_actuals(named, latest)}))

    work.progress = lambda: f"{len(work.finished())} of {len(origins)} origins"
    on_workers(work, from_each_origin, workers=1, device="cpu", restarts=_RESTARTS)
    work.publish("forecasts")
    forecasts = work.frame("forecasts")
    horizons = [row for origin in origins for row in storage.read_json(work.folder / "horizons" / f"{origin}.json")]
    return _summarise(forecasts, horizons, index, int(origins[-1]), settings)


def issue_warnings(
    work: Workspace, index: Output, effects: Output, forecast: Output, settings: WarningSettings
) -> Summary:
    forecasts = forecast.frame("forecasts")
    forecasts = forecasts[forecasts.origin == forecast.facts["origin"]]
    effect = effects.facts["headline"].get("routine")
    withheld = warnings.obstacle(effect) if effect else effects.facts["refused"]["routine"]
    withheld = withheld or ("no forecast could be made" if forecasts.empty else None)
    flagged = pd.DataFrame(columns=SCHEMAS["warnings"].names)
    if not withheld:
        shares = index.frame("index", ["firm_id", "year", "routine"]).rename(columns={"year": "origin"})
        changes = warnings.implied_changes(forecasts.merge(shares, on=["firm_id", "origin"]), effect, settings.points)
        flagged = warnings.flagged(changes)[flagged.columns]
    risers = warnings.risers(forecasts)[SCHEMAS["risers"].names]
    work.write(warnings=flagged, risers=risers)
    work.publish("warnings")
    work.publish("risers")
    likely = flagged[flagged.flag == "likely"].firm_id.nunique()
    possible = flagged.firm_id.nunique() - likely
    facts = {"withheld": withheld, "likely": likely, "possible": possible, "points": settings.points}
    if withheld:
        rising = f"{risers.firm_id.nunique():,} firms are forecast to raise their AI intensity: see the risers table."
        return Summary(f"none: {withheld}", facts=facts, notes=[rising] * bool(len(risers)))
    fall = f"a fall of over {settings.points:g} points in the routine share"
    return Summary(f"{fall} is likely at {likely:,} firms, possible at {possible:,}", facts=facts)


def _summarise(
    forecasts: pd.DataFrame, horizons: list[dict], index: Output, origin: int, settings: ForecastSettings
) -> Summary:
    latest = forecasts[forecasts.origin == origin]
    years = index.frame("index", ["firm_id", "year"])
    sieve = Sieve((years.year == origin).groupby(years.firm_id).any(), "firms")
    sieve.drop(~sieve.rows, f"no posting in {origin}")
    reason = f"too few postings in {origin}" if len(latest) else "no horizon is supported"
    sieve.drop(~sieve.rows.index.isin(latest.firm_id), reason)
    scorecard = forecaster.scorecard(forecasts)
    notes = [
        f"From {row.origin}, for {row.origin + row.horizon}: mean error {row.mae:.2f} "
        f"(no change {row.mae_no_change:.2f}); {row.coverage:.0%} of intervals held"
        for row in scorecard.tail(settings.horizons).itertuples()
    ]
    for row in (row for row in horizons if row["origin"] == origin):
        if row["refused"]:
            notes.append(f"No forecast of {origin + row['horizon']}: {row['refused']}.")
        if row["unbounded"]:
            notes.append(
                f"Intervals for {origin + row['horizon']} span 0 to 10: too few recent errors to calibrate on."
            )
    targets = ", ".join(str(origin + horizon) for horizon in latest.horizon.unique())
    return Summary(
        f"{latest.firm_id.nunique():,} firms, for {targets}, with {settings.level:.0%} intervals"
        if targets
        else "none",
        [sieve.ledger()],
        {"origin": origin, "level": settings.level, "horizons": horizons, "scorecard": scorecard.to_dict("records")},
        notes,
    )
