"""The effect of AI intensity on task shares."""

from laborlens.causal.settings import EffectSettings
from laborlens.runtime.output import Output
from laborlens.runtime.stage import Summary
from laborlens.runtime.workspace import Workspace


def estimate_effects(
    work: Workspace, index: Output, census: Output, student: Output, min_postings: int, settings: EffectSettings
) -> Summary:
    from laborlens.causal import effects
    from laborlens.causal.fixed_effects import SPLIT_SAMPLE

    years, labels = census.facts["years"], student.facts["labels"]
    found = effects.estimate(index.frame("index"), index.frame("halves"), years, min_postings, labels, settings)
    work.write(effects=found.table)
    work.publish("effects")
    headline = found.table[found.table.model == SPLIT_SAMPLE]
    notes = [
        f"{row.outcome} share {100 * row.estimate:+.2f} [{100 * row.low:+.2f}, {100 * row.high:+.2f}]"
        for row in headline.itertuples()
    ]
    notes += [f"No effect on the {outcome} share: {reason}." for outcome, reason in found.refused.items()]
    notes += found.cautions
    if len(headline) and not found.by_sector:
        notes.append("The data do not tell sectors apart, so year effects stand in for sector-by-year effects.")
    return Summary(
        f"split sample of {headline.firms.iloc[0]:,} firms, in percentage points per point"
        if len(headline)
        else "none",
        found.ledgers,
        {
            "headline": {row["outcome"]: row for row in headline.to_dict("records")},
            "refused": found.refused,
            "by_sector": found.by_sector,
            "cautions": found.cautions,
            "level": settings.level,
        },
        notes,
    )
