"""Settings of the effect estimates."""

from pydantic import Field

from laborlens.runtime.settings import Settings


class EffectSettings(Settings):
    level: float = Field(0.95, gt=0.5, lt=1, description="of the effects' intervals")
    min_share: float = Field(0.01, ge=0, lt=0.5, description="a task class rarer than this gets no effect")
    min_firms: int = Field(30, ge=5, description="fewest firms for clustered errors, and for a sector of its own")
