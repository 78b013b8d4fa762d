"""Carries a taxonomy's codes into another scheme, through as many crosswalks as it takes."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import pandas as pd

from laborlens.occupations.files.links import Links
from laborlens.occupations.taxonomy import Taxonomy, stem
from laborlens.runtime.errors import UserError, suggestion
from laborlens.runtime.tables.columns import spelling

# Schemes in which a link for a group holds for the codes in it.
_NESTED = re.compile("kldb|isco|soc")


@dataclass(frozen=True)
class Crosswalk:
    route: list[str]
    # code, target, weight. A code's weights sum to 1, and its main target comes first.
    links: pd.DataFrame
    # Codes that lost some of their links on the way.
    partly_mapped: int
    is_weighted: bool


def build(taxonomy: Taxonomy, files: Sequence[Sequence[Links]], to: str | None) -> Crosswalk:
    tables = [links for file in files for links in file]
    route = _chosen(_routes(taxonomy, tables), files, to)
    links = pd.DataFrame({"code": taxonomy.codes, "target": taxonomy.codes, "weight": 1.0, "rank": 0.0})
    for source, target in pairwise(route):
        step = _step(tables, source, target)
        found = matches(links.target.unique(), step.source.unique(), bool(_NESTED.match(source)))
        onward = found.merge(step, on="source")
        onward["share"] /= onward.groupby("target").share.transform("sum")
        links = links.merge(onward, on="target")
        links = links.assign(target=links.next, weight=links.weight * links.share, rank=links["rank"] + links.order)
        links = links.groupby(["code", "target"], as_index=False).agg({"weight": "sum", "rank": "min"})
    arrived = links.groupby("code").weight.transform("sum")
    links = links.assign(weight=(links.weight / arrived).round(12))
    links = links.sort_values(["code", "weight", "rank"], ascending=[True, False, True], kind="stable")
    return Crosswalk(
        route,
        links[["code", "target", "weight"]],
        links.code[arrived < 1 - 1e-9].nunique(),
        any(table.is_weighted for table in tables),
    )


def scheme_of(codes: Iterable[str], files: Sequence[Sequence[Links]]) -> str:
    """The one that has most of these codes."""
    known, own = _codes([links for file in files for links in file]), _spellings(codes)
    return max(known, key=lambda scheme: len(known[scheme] & own))


def matches(codes: Sequence[str], sources: Sequence[str], is_nested: bool) -> pd.DataFrame:
    """For each code as `target`, the `source` that is the same, else its nearest group, else all that lie in it."""
    exact = {source.lstrip("0"): source for source in sources} | {source: source for source in sources}
    stems = {_stem(source): source for source in sources} if is_nested else {}
    within = defaultdict(list)
    for own, source in stems.items():
        for length in range(1, len(own)):
            within[own[:length]].append(source)

    def found(code: str) -> list[str]:
        same = exact.get(code) or exact.get(code.partition(".")[0]) or (not is_nested and exact.get(code.lstrip("0")))
        own = _stem(code)
        above = [stems[own[:length]] for length in range(len(own), 0, -1) if own[:length] in stems]
        return [same] if same else above[:1] or within[own]

    return pd.DataFrame([(code, source) for code in codes for source in found(code)], columns=["target", "source"])


def _stem(code: str) -> tuple[str, ...]:
    """The Census Bureau writes 13-20XX for the codes in 13-20 that it does not list."""
    return stem(code.rstrip("X"))


def _step(tables: Sequence[Links], source: str, target: str) -> pd.DataFrame:
    pairs = pd.concat(links.pairs for links in tables if set(links.schemes) == {source, target})
    named = {source: "source", target: "next", "weight": "share", "rank": "order"}
    step = pairs.rename(columns=named).drop_duplicates(["source", "next"])
    if _are_shares(step, "next") and not _are_shares(step, "source") and step.share.nunique() > 1:
        raise UserError(f"The crosswalk's weights are shares of each {target} code, and cannot be used from {source}.")
    return step


def _are_shares(step: pd.DataFrame, within: str) -> bool:
    totals = step.groupby(within).share.sum()
    return any(((totals / whole - 1).abs() < 0.02).all() for whole in (1, 100))


def _codes(tables: Sequence[Links]) -> dict[str, set[str]]:
    codes: defaultdict[str, set[str]] = defaultdict(set)
    for links in tables:
        for scheme in links.schemes:
            codes[scheme] |= {code.lstrip("0") for code in links.pairs[scheme]}
    return codes


def _spellings(codes: Iterable[str]) -> set[str]:
    return {name.lstrip("0") for code in codes for name in (code, code.partition(".")[0])}


def _routes(taxonomy: Taxonomy, tables: Sequence[Links]) -> dict[str, list[str]]:
    """The shortest way to each scheme from the one that has the taxonomy's codes."""
    codes, own = _codes(tables), _spellings(taxonomy.titles)
    start = max(codes, key=lambda scheme: len(codes[scheme] & own))
    if 2 * len(codes[start] & own) < min(len(codes[start]), len(taxonomy.codes)):
        raise UserError(f"crosswalks= joins {' and '.join(codes)}, and none of them has the taxonomy's codes.")
    routes = {start: [start]}
    for _ in codes:
        steps = [pair for links in tables for pair in (links.schemes, links.schemes[::-1]) if pair[0] in routes]
        routes = {target: [*routes[source], target] for source, target in reversed(steps)} | routes
    if stranded := sorted(set(codes) - set(routes)):
        raise UserError(f"Nothing in crosswalks= links {start} to {' or '.join(stranded)}. Add the file between them.")
    return {scheme: route for scheme, route in routes.items() if scheme != start}


def _chosen(routes: dict[str, list[str]], files: Sequence[Sequence[Links]], to: str | None) -> list[str]:
    if to is not None:
        if not (named := [scheme for scheme in routes if spelling(scheme) == spelling(to)]):
            raise UserError(f"crosswalks= does not lead to {to}. {suggestion(to, routes)}")
        return routes[named[0]]
    # A file of many schemes does not tell which of them is wanted.
    in_files = [{scheme for links in file for scheme in links.schemes} for file in files]
    meant = [route for scheme, route in routes.items() if any(scheme in own and len(own) == 2 for own in in_files)]
    farthest = [route for route in meant if len(route) == max(map(len, meant))]
    if len(farthest) != 1:
        raise UserError(f"crosswalks= leads to {', '.join(routes)}. Choose one with to=NAME.")
    return farthest[0]
