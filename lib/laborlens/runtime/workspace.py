"""Writing a stage: Parquet shards with fixed names, and a marker for each finished one."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from upath import UPath

from laborlens.runtime import storage
from laborlens.runtime.export import export
from laborlens.runtime.notices import Address
from laborlens.runtime.output import Output
from laborlens.runtime.schemas import conform
from laborlens.runtime.threads import map_ahead


@dataclass(frozen=True)
class Shard:
    """A unit of work's tables, and counts that are summed over the stage."""

    tables: Mapping[str, pa.Table | pd.DataFrame]
    counts: Mapping[str, int] = field(default_factory=dict)


@dataclass
class Workspace:
    folder: UPath
    # Teacher replies cost money, so they are kept outside the stages and outlive them.
    replies: UPath
    notices: Address | None = None
    # The terminal polls this while the stage runs.
    progress: Callable[[], str] = str

    @property
    def results(self) -> UPath:
        """Files put here are copied to the run's results/ folder."""
        return self.folder / "results"

    def save(self, name: str, shard: Shard) -> None:
        rows = {}
        for table, content in shard.tables.items():
            conformed = conform(table, content)
            with storage.writing(self.folder / table / f"{name}.parquet") as file:
                pq.write_table(conformed, file, compression="zstd")
            rows[table] = conformed.num_rows
        storage.write_json(self.folder / "done" / f"{name}.json", {"rows": rows, "counts": dict(shard.counts)})

    def write(self, **tables: pa.Table | pd.DataFrame) -> None:
        """Save tables that are small enough for one shard."""
        self.save("-".join(tables), Shard(tables))

    def stream(self, table: str) -> Iterator[pa.Table]:
        """The shards of a table that are saved so far."""
        saved = [name for name, marker in self.markers().items() if table in marker["rows"]]
        return Output(self.folder).each(table, saved)

    def frame(self, table: str) -> pd.DataFrame:
        return pa.concat_tables(self.stream(table)).to_pandas()

    def publish(self, table: str) -> None:
        export(self.stream(table), self.results / f"{table}.csv")

    def finished(self) -> list[str]:
        return [name.removesuffix(".json") for name in storage.files_under(self.folder / "done")]

    def markers(self) -> dict[str, Any]:
        names = self.finished()
        markers = map_ahead(lambda name: storage.read_json(self.folder / "done" / f"{name}.json"), names, 32)
        return dict(zip(names, markers, strict=True))

    def counts(self) -> Counter[str]:
        total: Counter[str] = Counter()
        for marker in self.markers().values():
            total.update(marker["counts"])
        return total

    def show(self, text: str) -> None:
        self.progress = lambda: text

    def __getstate__(self) -> dict[str, Any]:
        return {"folder": self.folder, "replies": self.replies, "notices": self.notices}


def prefixed(counts: Mapping[str, int], prefix: str) -> dict[str, int]:
    """The counts named `prefix:NAME`, by NAME."""
    return {key.partition(":")[2]: count for key, count in sorted(counts.items()) if key.startswith(f"{prefix}:")}
