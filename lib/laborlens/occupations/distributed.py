"""Coding on a Ray Data actor pool, and the shuffles that let postings code each distinct title once."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc
from upath import UPath

from laborlens.runtime import shards
from laborlens.runtime.pool import Pool
from laborlens.runtime.workspace import Shard, Workspace

if TYPE_CHECKING:
    from laborlens.occupations.coder import Coder


def code_shards(
    work: Workspace, names: Sequence[str], code: Callable[["Coder", str], Shard], coder: UPath, pool: Pool
) -> None:
    def load() -> shards.Compute:
        from laborlens.occupations.coder import Coder

        loaded = Coder(coder, pool.device)
        return lambda name: code(loaded, name)

    shards.map_shards_on_pool(work, names, load, pool)


def regroup(
    work: Workspace,
    sources: Sequence[str],
    addressed: Callable[[str], pa.Table],
    targets: Sequence[str],
    reduce: Callable[[str, pa.Table], Shard],
) -> None:
    """Sends the rows of each source to the shard that their column `to` names, and saves what `reduce` makes of it."""
    todo = pa.array(shards.pending(work, targets), pa.string())

    def send(batch: pa.Table) -> pa.Table:
        rows = pa.concat_tables(map(addressed, batch["item"].to_pylist()))
        return rows.filter(pc.is_in(rows["to"], todo))

    def save(rows: pa.Table) -> dict[str, list[str]]:
        name = rows["to"][0].as_py()
        return {"error": [shards.attempt(work, name, lambda: reduce(name, rows.drop_columns("to")))["error"]]}

    if len(todo):
        sent = shards.items(sources).map_batches(send, batch_size=1, batch_format="pyarrow")
        grouped = sent.groupby("to", num_partitions=len(todo)).map_groups(save, batch_format="pyarrow")
        shards.drain(work, grouped, len(targets) - len(todo), len(targets))
