"""Each model's codes against the true ones."""

from typing import Any

import pandas as pd

from laborlens.occupations import agreement, digits, thresholds
from laborlens.occupations.coder import Records, decide, withheld
from laborlens.runtime.ledger import Ledger
from laborlens.runtime.output import Output
from laborlens.runtime.stage import Summary
from laborlens.runtime.workspace import Workspace


def compare(
    work: Workspace, read: Output, coders: dict[str, Output], suggested: dict[str, Output], wanted: str, accuracy: float
) -> Summary:
    everyone = read.frame("answers").rename(columns={"code": "written"})
    asked = everyone[everyone.has_code]
    if asked.empty:
        return Summary("the input has no true codes of this taxonomy")
    scores, curves, confusions, findings = [], [], [], {}
    for name, coder in coders.items():
        records, suggestions = Records.load(coder.folder / "coder"), suggested[name].frame("suggestions")
        judged = {
            own: _judged(asked, rows, records, own, accuracy) for own, rows in suggestions.groupby("digits", sort=False)
        }
        for own, rows in judged.items():
            parts = rows.groupby("question") if len(read.facts["questions"]) > 1 else []
            for column, part in [("all", rows), *((read.facts["questions"][n], part) for n, part in parts)]:
                scores += [
                    {"model": records.model, "column": column, "digits": own} | row for row in agreement.accuracy(part)
                ]
        # The digits that were asked for, unless the true codes are too coarse for them.
        main = next(own for own, rows in judged.items() if 2 * len(rows) >= max(map(len, judged.values())))
        grouping, rows = digits.grouping(records.taxonomy, main), judged[main]
        about = {"model": records.model, "digits": main}
        curves.append(agreement.curve(rows).assign(**about))
        confusions.append(
            agreement.confusions(rows, dict(zip(grouping.codes, grouping.labels, strict=True))).assign(**about)
        )
        # A code for an answer that has none in the taxonomy is a wrong one.
        outside = _decided(suggestions[suggestions.digits == main], records, accuracy).merge(
            asked[asked.written.isna()]
        )
        everything = pd.concat([rows, outside], ignore_index=True)
        findings[records.model] = {
            "digits": main,
            **{row.pop("titles"): row for row in agreement.accuracy(rows)},
            "automatic": agreement.automatic(everything),
            "flag": agreement.flag(everything.reason, everything.truth.notna()),
        }
    tables = {"agreement": pd.DataFrame(scores), "coverage": pd.concat(curves), "confusions": pd.concat(confusions)}
    work.write(**tables)
    for table in tables:
        work.publish(table)
    first, unknown = next(iter(findings.values())), int(asked.written.isna().sum())
    dropped = {"no true code": len(everyone) - len(asked), "true code not in the taxonomy": unknown}
    dropped["true code too coarse"] = len(asked) - unknown - first["all"]["n"]
    return Summary(
        f"{first['all']['n']:,} answers against their true codes, at digits: {first['digits']}",
        [Ledger("answers", len(everyone), first["all"]["n"], dropped)],
        notes=[*(_in_words(model, found) for model, found in findings.items()), *_flag_in_words(first["flag"])],
        findings={"agreement": findings},
    )


def _judged(
    asked: pd.DataFrame, suggestions: pd.DataFrame, records: Records, own: str, accuracy: float
) -> pd.DataFrame:
    """The answers whose true code tells these digits, with what they were given."""
    grouping = digits.grouping(records.taxonomy, own)
    known = asked.assign(truth=grouping.decided(asked.written)).dropna(subset="truth")
    return known.merge(_decided(suggestions, records, accuracy), on="answer")


def _decided(suggestions: pd.DataFrame, records: Records, accuracy: float) -> pd.DataFrame:
    grouping = digits.grouping(records.taxonomy, suggestions.digits.iloc[0])
    return withheld(decide(suggestions, thresholds.threshold(records.checks, grouping, accuracy)))


def _in_words(model: str, found: dict[str, Any]) -> str:
    parts = [
        f"{found[part]['accuracy']:.1%} of {found[part]['n']:,} {part}" for part in ("seen", "unseen") if part in found
    ]
    figures = "{accuracy:.1%} right ({}), top-3 {top_3:.1%}, kappa {kappa:.2f}".format(", ".join(parts), **found["all"])
    automatic = "{share_coded:.1%} coded automatically"
    if found["automatic"]["n"]:
        automatic += ", {accuracy:.1%} of them right"
    return f"{model}: {figures}; {automatic.format(**found['automatic'])}"


def _flag_in_words(flag: dict[str, Any]) -> list[str]:
    note = (
        f"Taking the {flag['non_occupations']:,} answers whose true code is not in the taxonomy as non-occupations, "
        f"the flag has a precision of {flag['precision']:.1%} and a recall of {flag['recall']:.1%}."
    )
    return [note] if flag["non_occupations"] and flag["recall"] else []
