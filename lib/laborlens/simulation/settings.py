"""Settings of the synthetic economy."""

from laborlens.runtime.settings import Settings, setting


class EconomySettings(Settings):
    firms: int = setting(240, "in the synthetic economy", ge=1, le=3000)
    years: int = setting(9, "ending in 2024", ge=1, le=30)
    postings: float = setting(12.0, "mean number in a firm-year", gt=0)
    effect: float = setting(-0.04, "planted: routine share per point of last year's score", ge=-0.05, le=0.02)
    confounding: float = setting(
        0.0, "routine share that a firm's own drift moves, besides its score", ge=-0.03, le=0.03
    )
    labels: int = setting(1500, "postings whose true labels stand in for the teacher's", ge=20)
    gold: int = setting(300, "others whose true labels are the gold set", ge=50)
