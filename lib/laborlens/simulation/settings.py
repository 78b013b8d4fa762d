"""Settings of the synthetic economy."""

from pydantic import Field

from laborlens.runtime.settings import Settings


class EconomySettings(Settings):
    firms: int = Field(240, ge=1, le=3000, description="in the synthetic economy")
    years: int = Field(9, ge=1, le=30, description="ending in 2024")
    postings: float = Field(12.0, gt=0, description="mean number in a firm-year")
    effect: float = Field(-0.04, ge=-0.05, le=0.02, description="planted: routine share per point of last year's score")
    labels: int = Field(1500, ge=20, description="postings whose true labels stand in for the teacher's")
    gold: int = Field(300, ge=50, description="others whose true labels are the gold set")
