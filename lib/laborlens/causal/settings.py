"""Settings of the effect estimates."""

from laborlens.runtime.settings import Settings, setting


class EffectSettings(Settings):
    level: float = setting(0.95, "of the effects' intervals", gt=0.5, lt=1)
    min_share: float = setting(0.01, "a task class rarer than this gets no effect", ge=0, lt=0.5)
    min_firms: int = setting(30, "fewest firms for clustered errors, and for a sector of its own", ge=5)
