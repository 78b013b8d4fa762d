"""Reading a finished stage. Its manifest is the only list of shards that readers trust."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from upath import UPath

from laborlens.runtime import storage
from laborlens.runtime.errors import UserError
from laborlens.runtime.schemas import SCHEMAS
from laborlens.runtime.threads import map_ahead

FORMAT_VERSION = 1
MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Output:
    folder: UPath

    def identity(self) -> str:
        """As an input of another run."""
        return self.manifest["key"]

    def is_finished(self) -> bool:
        return (self.folder / MANIFEST).exists()

    @cached_property
    def manifest(self) -> dict[str, Any]:
        return read_versioned(self.folder, MANIFEST)

    @property
    def facts(self) -> dict[str, Any]:
        return self.manifest["facts"]

    def shards(self, table: str) -> list[str]:
        return list(self.manifest["tables"][table])

    def rows(self, table: str) -> int:
        return sum(self.manifest["tables"][table].values())

    def shard(self, table: str, shard: str, columns: Sequence[str] | None = None) -> pa.Table:
        with (self.folder / table / f"{shard}.parquet").open("rb") as file:
            return pq.ParquetFile(file).read(columns)

    def stream(self, table: str, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """A shard at a time. A table with no shard still yields its columns."""
        if not self.shards(table):
            yield SCHEMAS[table].empty_table().select(columns or SCHEMAS[table].names)
        yield from self.each(table, self.shards(table), columns)

    def each(self, table: str, shards: Iterable[str], columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        # An object store takes about as long to answer one request as many.
        at_once = 1 if storage.is_local(self.folder) else 8
        return map_ahead(lambda shard: self.shard(table, shard, columns), shards, at_once)

    def postings(self, chosen: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
        """These columns, joined to a table of `posting_id` and `shard` in its order."""
        ids = pa.array(chosen.posting_id, pa.string())
        shards = self.each("postings", chosen.shard.unique(), ["posting_id", *columns])
        found = pa.concat_tables(rows.filter(pc.is_in(rows["posting_id"], ids)) for rows in shards)
        return chosen.merge(found.to_pandas(), on="posting_id")

    def frame(self, table: str, columns: Sequence[str] | None = None) -> pd.DataFrame:
        return pa.concat_tables(self.stream(table, columns), promote_options="default").to_pandas()

    def lookup(self, table: str, key: str, value: str) -> dict[Any, Any]:
        """One column by another. Each worker process builds it once, however many tasks it runs."""
        return _lookup(self, table, key, value)

    def __getstate__(self) -> dict[str, Any]:
        # The manifest lists every shard, and each task would carry a copy.
        return {"folder": self.folder}


def matrix(lists: pa.ChunkedArray) -> np.ndarray:
    """A column of vectors, with one to a row."""
    values = lists.combine_chunks().flatten().to_numpy()
    return values.reshape(len(lists), -1) if len(lists) else values.reshape(0, 1)


def read_versioned(folder: UPath, name: str) -> dict[str, Any]:
    content = storage.read_json(folder / name)
    if content["format"] > FORMAT_VERSION:
        raise UserError(f"{folder} was written by a newer laborlens. Upgrade to open it.")
    return content


@lru_cache(maxsize=1)
def _lookup(output: Output, table: str, key: str, value: str) -> dict[Any, Any]:
    rows = pa.concat_tables(output.stream(table, [key, value]))
    return dict(zip(rows[key].to_pylist(), rows[value].to_pylist(), strict=True))
