"""Scoring on a Ray Data actor pool."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from upath import UPath

from laborlens.runtime import storage
from laborlens.runtime.pool import Pool
from laborlens.runtime.shards import Compute, map_shards_on_pool
from laborlens.runtime.workspace import Shard, Workspace
from laborlens.training.settings import Precision

if TYPE_CHECKING:
    from laborlens.aife.scorer import Scorer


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

    map_shards_on_pool(work, names, load, pool)
