"""How confident the coder must be for its codes to reach a wanted accuracy."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from laborlens.occupations.digits import Grouping
from laborlens.occupations.taxonomy import Taxonomy

# With fewer held-out titles than this, their accuracy says too little.
ENOUGH = 100
_KEPT_CODES = 64
# One standard error: new answers then reach the accuracy about five times in six.
_CAUTION = 1.0


@dataclass(frozen=True)
class Threshold:
    accuracy: float
    # None if no confidence is enough.
    confidence: float | None
    # "answers", "index" or "nothing"
    rests_on: str
    titles: int
    share_coded: float | None

    def passes(self, confidence: pd.Series) -> pd.Series:
        return confidence >= (np.inf if self.confidence is None else self.confidence)

    def in_words(self) -> str:
        aim = f"{100 * self.accuracy:g}% accuracy"
        rule = f"No confidence is enough for {aim}" if self.confidence is None else ""
        rule = rule or f"For {aim}, a confidence below {self.confidence:.2f} goes to review"
        grounds = {
            "answers": f"This rests on {self.titles:,} real answers, each coded without its own code.",
            "index": f"This rests only on {self.titles:,} held-out index titles, and real answers may fall short.",
            "nothing": "This rests on no held-out titles at all, and real answers may fall short.",
        }[self.rests_on]
        cure = "" if self.rests_on == "answers" else f" Give train= a random sample of {ENOUGH} coded answers or more."
        return f"{rule}. {grounds}{cure}"


def checks(probabilities: np.ndarray, codes: pd.Series, origin: np.ndarray | str) -> pd.DataFrame:
    """Predictions for held-out titles, from which a threshold follows for any digits and accuracy."""
    likeliest = np.argsort(-probabilities, axis=1)[:, :_KEPT_CODES].astype(np.int32)
    chances = np.take_along_axis(probabilities, likeliest, axis=1).astype(np.float32)
    return pd.DataFrame(
        {"code": codes.to_numpy(), "origin": origin, "likeliest": list(likeliest), "probabilities": list(chances)}
    )


def share_right(held_out: pd.DataFrame, taxonomy: Taxonomy) -> float:
    pairs = zip(held_out.likeliest, held_out.code, strict=True)
    return float(np.mean([likeliest[0] in taxonomy.members(code) for likeliest, code in pairs]))


def threshold(held_out: pd.DataFrame, grouping: Grouping, accuracy: float) -> Threshold:
    held_out = held_out.assign(group=grouping.decided(held_out.code)).dropna(subset="group")
    for origin, rests_on in (("answer", "answers"), ("index", "index")):
        if len(rows := held_out[held_out.origin == origin]) >= ENOUGH:
            confidence, is_right = _outcomes(rows, grouping)
            least = lowest_confidence(confidence, is_right, accuracy)
            if least is not None and origin == "index":
                # Index titles are easier than answers, so they may raise the bar but not lower it.
                least = max(least, accuracy)
            share = 0.0 if least is None else float((confidence >= least).mean())
            return Threshold(accuracy, least, rests_on, len(rows), share)
    return Threshold(accuracy, accuracy, "nothing", 0, None)


def lowest_confidence(confidence: np.ndarray, is_right: np.ndarray, accuracy: float) -> float | None:
    """The lowest at which the Wilson bound on the accuracy of all that is as confident still reaches `accuracy`."""
    order = np.argsort(-confidence, kind="stable")
    n, z = np.arange(1, len(order) + 1), _CAUTION
    share = np.cumsum(is_right[order]) / n
    bound = (share + z**2 / (2 * n) - z * np.sqrt(share * (1 - share) / n + z**2 / (4 * n**2))) / (1 + z**2 / n)
    ends_a_tie = np.diff(confidence[order], append=-1) < 0
    enough = np.flatnonzero((bound >= accuracy) & ends_a_tie)
    return float(confidence[order[enough[-1]]]) if len(enough) else None


def _outcomes(rows: pd.DataFrame, grouping: Grouping) -> tuple[np.ndarray, np.ndarray]:
    sums = np.zeros((len(rows), len(grouping.codes)), np.float32)
    groups = grouping.of[np.stack(rows.likeliest.tolist())]
    np.add.at(sums, (np.arange(len(rows))[:, None], groups), np.stack(rows.probabilities.tolist()))
    return sums.max(axis=1), grouping.codes[sums.argmax(axis=1)] == rows.group.to_numpy()
