"""Render report.html: one file that needs no network and runs no script."""

import base64
from collections.abc import Mapping
from typing import Any

import jinja2
import pandas as pd

from laborlens.report import figures
from laborlens.report.tables import sections
from laborlens.runtime.schemas import TASKS

LISTED_FIRMS = 50


def render(stages: Mapping[str, Mapping[str, Any]], tables: Mapping[str, pd.DataFrame]) -> dict[str, bytes]:
    """The page and its figures by file name, from the stages' manifests and the final tables."""
    facts = {name: manifest["facts"] for name, manifest in stages.items()}
    yearly = _by_year(tables["index"], facts["census"]["years"])
    pictures = {"trends": figures.trends(yearly, facts["census"]["part_years"])}
    drawn = figures.of_effects(tables["effects"], facts["effects"]["outcomes"], are_shares=True)
    pictures |= {name: figures.saved(figure) for name, figure in drawn.items()}
    forecasts = tables["forecasts"]
    page = (
        _environment()
        .get_template("report.html")
        .render(
            stages=stages,
            facts=facts,
            effect_tables=sections(tables["effects"], are_shares=True),
            pictures={name: base64.b64encode(svg).decode() for name, svg in pictures.items()},
            yearly=_records(yearly.reset_index()),
            outlook=_records(_outlook(forecasts[forecasts.origin == facts["census"]["years"][-1]])),
            # Each firm once, with its most pressing row.
            warnings=_records(tables["warnings"].drop_duplicates("firm_id").head(LISTED_FIRMS)),
            risers=_records(tables["risers"].drop_duplicates("firm_id").head(LISTED_FIRMS)),
        )
    )
    return {"report.html": page.encode(), **{f"figures/{name}.svg": svg for name, svg in pictures.items()}}


def _by_year(index: pd.DataFrame, whole_years: list[int]) -> pd.DataFrame:
    """Means over postings, for the whole years and the part year on each side. Further ones are stray dates."""
    shown = index[index.year.between(whole_years[0] - 1, whole_years[-1] + 1)]
    years = shown.groupby("year")
    totals = shown[["aife", *TASKS]].mul(shown.postings, axis=0).groupby(shown.year).sum()
    means = totals.div(years.postings.sum(), axis=0)
    return means.assign(postings=years.postings.sum(), firms=years.size(), p75=years.aife.quantile(0.75))


def _outlook(forecasts: pd.DataFrame) -> pd.DataFrame:
    horizons = forecasts.assign(width=forecasts.high - forecasts.low).groupby(["origin", "horizon"])
    return horizons[["current", "forecast", "width"]].mean().assign(firms=horizons.size()).reset_index()


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return table.astype(object).where(table.notna(), None).to_dict("records")


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("laborlens.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    formats = {"count": (",.0f", 1), "fixed": (".2f", 1), "percent": (".1%", 1), "level": (".0%", 1)}
    formats |= {"signed": ("+.1f", 1), "points": ("+.2f", 100), "error": (".2f", 100)}
    for name, (spec, scale) in formats.items():
        environment.filters[name] = lambda value, spec=spec, scale=scale: (
            "–" if value is None else format(value * scale, spec).replace("-", "−")
        )
    return environment
