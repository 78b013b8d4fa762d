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
    lead: float = setting(1.0, "how far a firm's talk of AI foretells its scores; 0 for not at all", ge=0, le=3)
    workers: int = setting(4000, "whose careers the reallocation draws on", ge=100, le=100_000)
    labels: int = setting(1500, "postings whose true labels stand in for the teacher's", ge=20)
    gold: int = setting(300, "others whose true labels are the gold set", ge=50)
