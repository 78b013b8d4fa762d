"""The report's figures, as SVG."""

import io

import matplotlib
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from laborlens.runtime.schemas import TASKS

_COLOURS = {"routine": "#c2571a", "complex": "#5b6b7b", "creative": "#1a7f6b"}
_BLUE = "#1f5fa8"
_STYLE = {
    "svg.hashsalt": "laborlens",  # the same figure is the same bytes
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10.5,
    "legend.frameon": False,
}


def trends(yearly: pd.DataFrame, part_years: list[int]) -> bytes:
    """`yearly` is indexed by year. Part years are drawn hollow."""
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(9, 3.2), layout="constrained")
        scores, shares = figure.subplots(1, 2)
        _line(scores, yearly.aife, part_years, "mean of postings", _BLUE)
        _line(scores, yearly.p75, part_years, "75th percentile of firms", "#8fb3dc")
        for task in TASKS:
            _line(shares, yearly[task], part_years, task, _COLOURS[task])
        shares.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        for axes, title in ((scores, "AI intensity, 0 to 10"), (shares, "Share of postings by task class")):
            axes.set(title=title, ylim=(0, None))
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
            axes.legend(loc="upper left", bbox_to_anchor=(0, -0.1), ncols=3)
        return _svg(figure)


def effects(table: pd.DataFrame, names: dict[str, str]) -> bytes:
    outcomes = list(table.outcome.unique())
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(9, 1.2 + 0.5 * len(outcomes)), layout="constrained")
        axes = figure.subplots()
        for (model, name), shift, colour in zip(names.items(), (-0.13, 0.13), (_BLUE, "#9aa5b1"), strict=True):
            rows = table[table.model == model]
            heights = [outcomes.index(outcome) + shift for outcome in rows.outcome]
            axes.hlines(heights, 100 * rows.low, 100 * rows.high, color=colour)
            axes.plot(100 * rows.estimate, heights, "o", color=colour, label=name)
        axes.axvline(0, color="black", linewidth=0.7)
        axes.set_yticks(range(len(outcomes)), outcomes)
        axes.set(
            ylim=(len(outcomes) - 0.5, -0.5),
            xlabel="Percentage points of postings, per point of last year's AI intensity",
        )
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
        return _svg(figure)


def calibration(bins: pd.DataFrame) -> bytes:
    """Each career model's predicted against actual rates, with a panel for each event."""
    events = list(bins.event.unique())
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(1.4 + 3.2 * len(events), 3.4), layout="constrained")
        colours = {model: f"C{number}" for number, model in enumerate(bins.model.unique())}
        for axes, event in zip(figure.subplots(1, len(events), squeeze=False)[0], events, strict=True):
            for model, rows in bins[bins.event == event].groupby("model", sort=False):
                axes.plot(rows.predicted, rows.actual, "o-", color=colours[model], label=model, markersize=4)
            axes.axline((0, 0), slope=1, color="black", linewidth=0.7)
            axes.set(title=event.replace("_", " ").capitalize(), xlabel="Predicted, by decile", ylabel="Actual")
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_major_formatter(PercentFormatter(1))
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right upper")
        return _svg(figure)


def _line(axes: Axes, values: pd.Series, part_years: list[int], label: str, colour: str) -> None:
    axes.plot(values, "o-", color=colour, label=label, markersize=4)
    axes.plot(values[values.index.isin(part_years)], "o", color=colour, markerfacecolor="white", markersize=5)


def _svg(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
    return file.getvalue()
