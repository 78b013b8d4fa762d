"""Scoring on a Ray Data actor pool."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from upath import UPath

from laborlens.aife.settings import ScoringSettings
from laborlens.runtime import cluster, storage
from laborlens.runtime.settings import Device
from laborlens.runtime.shards import Compute, map_shards_on_pool
from laborlens.runtime.workspace import Shard, Workspace
from laborlens.training.settings import Precision

if TYPE_CHECKING:
    from laborlens.aife.scorer import Scorer


@dataclass(frozen=True)
class Pool:
    """Where scoring runs. None of it bears on the scores."""

    device: Device
    settings: ScoringSettings

    @property
    def resource(self) -> str:
        return "GPU" if self.device == "gpu" else "CPU"

    def needs(self) -> dict[str, float]:
        return {self.resource: self.settings.workers or 1}


def score_shards(
    work: Workspace,
    names: Sequence[str],
    score: Callable[["Scorer", str], Shard],
    model: UPath,
    precision: Precision,
    pool: Pool,
) -> None:
    def load() -> Compute:
        # Only the actors pay for importing torch.
        from laborlens.aife.scorer import Scorer

        with storage.downloaded(model) as local:
            scorer = Scorer(local, pool.device, precision, pool.settings.token_budget)
        return lambda name: score(scorer, name)

    workers = pool.settings.workers or int(cluster.capacity(pool.resource))
    map_shards_on_pool(work, names, load, workers, gpu=pool.device == "gpu")
