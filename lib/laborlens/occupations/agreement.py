"""How well codes agree with true ones. An answer that got no code counts as wrong."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import cohen_kappa_score

from laborlens.occupations import flags

_CONFUSIONS = 50
_CURVE_POINTS = 20


def accuracy(coded: pd.DataFrame) -> list[dict[str, Any]]:
    """For all titles, and for those seen and not seen in training. `coded` has the suggestions and the `truth`."""
    parts = {"all": coded, "seen": coded[coded.seen], "unseen": coded[~coded.seen]}
    return [{"titles": name, **_figures(rows)} for name, rows in parts.items() if len(rows)]


def _figures(rows: pd.DataFrame) -> dict[str, Any]:
    given = rows.code.fillna("")
    share = (given == rows.truth).mean()
    return {
        "n": len(rows),
        "accuracy": share,
        "se": np.sqrt(share * (1 - share) / len(rows)),
        "top_3": rows[["code", "code_2", "code_3"]].eq(rows.truth, axis=0).any(axis=1).mean(),
        "kappa": cohen_kappa_score(rows.truth, given) if len({*rows.truth, *given}) > 1 else np.nan,
        "confidence": rows.confidence.fillna(0).mean(),
    }


def curve(coded: pd.DataFrame) -> pd.DataFrame:
    """Accuracy against the share coded, taking the most confident answers first."""
    ranked = coded[coded.code.notna()].sort_values("confidence", ascending=False, kind="stable")
    n = np.arange(1, len(ranked) + 1)
    points = pd.DataFrame(
        {
            "share_coded": n / len(coded),
            "threshold": ranked.confidence,
            "accuracy": (ranked.code == ranked.truth).cumsum() / n,
            "confidence": ranked.confidence.cumsum() / n,
        }
    ).drop_duplicates("threshold", keep="last")
    return points.groupby(np.ceil(points.share_coded * _CURVE_POINTS)).tail(1)


def confusions(coded: pd.DataFrame, labels: dict[str, str]) -> pd.DataFrame:
    wrong = coded[coded.code.notna() & (coded.code != coded.truth)].groupby(["truth", "code"], as_index=False)
    pairs = wrong.agg(n=("code", "size"), example=("text", "first")).rename(columns={"truth": "true_code"})
    pairs = pairs.sort_values("n", ascending=False, kind="stable").head(_CONFUSIONS)
    return pairs.assign(true_label=pairs.true_code.map(labels), label=pairs.code.map(labels))


def automatic(coded: pd.DataFrame) -> dict[str, Any]:
    sure = coded[coded.reason.isna()]
    return {"share_coded": len(sure) / len(coded), "accuracy": (sure.code == sure.truth).mean(), "n": len(sure)}


def flag(reasons: pd.Series, is_occupation: pd.Series) -> dict[str, Any]:
    """Precision and recall of the flags that say that an answer is no current occupation."""
    is_flagged = reasons.isin([flags.EMPTY, flags.NO_OCCUPATION, flags.NOT_WORKING])
    return {
        "non_occupations": int((~is_occupation).sum()),
        "precision": (~is_occupation[is_flagged]).mean(),
        "recall": is_flagged[~is_occupation].mean(),
        "recall_with_vague": (is_flagged | (reasons == flags.VAGUE))[~is_occupation].mean(),
    }
