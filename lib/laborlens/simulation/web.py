"""Publish the synthetic economy as a crawl would find it: N-Quads, with copies, reposts and messy names."""

import html
import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from laborlens.simulation import wording

_MIRRORED, _REPOSTED, _CONFIDENTIAL = 0.08, 0.04, 0.02
_TOWNS = (("Leeds", "GB"), ("Austin", "US"), ("Hamburg", "DE"), ("Lyon", "FR"), ("Toronto", "CA"))
_TYPE = "<http://www.w3.org/1999/02/22-rdf-syntax-ns#type>"


def advertise(postings: pd.DataFrame, names: list[str], rng: np.random.Generator) -> pd.DataFrame:
    """One row for each web page. `kind` tells originals from their mirrored copies and edited reposts."""
    pages = []
    for job in postings.to_dict("records"):
        title = wording.job(job["field"], job["task"])
        text = wording.description(rng, job["aife"], job["task"], job["hints"])
        page = job | {"job": title, "title": wording.headline(rng, title), "text": text}
        hidden = rng.random() < _CONFIDENTIAL
        versions = [page | {"kind": "original"}]
        if rng.random() < _MIRRORED:
            versions.append(page | {"kind": "copy"})
        if rng.random() < _REPOSTED:
            versions.append(page | {"kind": "repost", "text": f"{text} Still open."})
        for version in versions:
            employer = "Confidential" if hidden else wording.spelling(rng, names[job["firm"]])
            posted = f"{job['year']}-{rng.integers(1, 13):02}-{rng.integers(1, 29):02}"
            pages.append(version | {"employer": employer, "posted": posted})
    return pd.DataFrame(pages).sample(frac=1, random_state=rng, ignore_index=True)


def nquads(pages: pd.DataFrame) -> Iterator[str]:
    for number, page in enumerate(pages.to_dict("records")):
        graph = f"<https://jobs{number % 3}.example/{number}>"
        for subject, predicate, value in _triples(page, microdata=number % 3 == 0):
            yield f"{subject} {predicate} {value} {graph} .\n"


def _triples(page: dict[str, Any], microdata: bool) -> Iterator[tuple[str, str, str]]:
    """Blank-node labels are the same on every page, and children come before their posting."""
    town, country = _TOWNS[page["firm"] % len(_TOWNS)]
    description = f"<p>{html.escape(page['text'])}</p>"
    posting = {"title": page["title"], "datePosted": page["posted"], "industry": page["sector"]}
    posting["description"] = description if microdata else html.escape(description)
    nodes = {
        "_:firm": ("Organization", {"name": page["employer"]}, {}),
        "_:address": ("PostalAddress", {"addressLocality": town, "addressCountry": country}, {}),
        "_:place": ("Place", {}, {"address": "_:address"}),
        "_:job": ("JobPosting", posting, {"hiringOrganization": "_:firm", "jobLocation": "_:place"}),
    }
    for subject, (kind, literals, links) in nodes.items():
        base = f"http://schema.org/{kind}/" if microdata else "https://schema.org/"
        yield subject, _TYPE, f"<http://schema.org/{kind}>"
        for name, value in ({name: json.dumps(text) for name, text in literals.items()} | links).items():
            yield subject, f"<{base}{name}>", value
