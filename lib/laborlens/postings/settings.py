"""Settings of reading, firm matching and deduplication."""

import math
from typing import Literal

from pydantic import ConfigDict

from laborlens.runtime.settings import Settings, resource, setting


class ColumnSettings(Settings):
    """The user's names for our columns, where they are not the usual ones."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    text: str | None = setting(None, "column of the description; usual names need no mapping")
    title: str | None = None
    employer: str | None = None
    posted: str | None = setting(None, "column of the posting date")
    year: str | None = setting(None, "used where a row has no date")
    source_id: str | None = None
    location: str | None = None
    country: str | None = None
    sector: str | None = None
    salary: str | None = None


class EmployerSettings(Settings):
    match: Literal["fuzzy", "rules", "teacher", "exact"] = setting(
        "fuzzy", "fuzzy (rules and typos), rules, teacher, or exact for a column of firm ids"
    )
    unknown: list[str] = setting([], "[names,that] are no employer, such as a job board's own")
    # The file's content is fingerprinted in place of its path.
    aliases: str | None = resource(None, "table of employer and firm, which overrides the matching")


class DedupeSettings(Settings):
    repost_similarity: float = setting(0.7, "Jaccard similarity that makes an edited repost", ge=0.5, le=1)
    shard_rows: int | None = setting(None, "postings in a shard; by default 2,000 to 50,000", ge=1)

    def shards(self, postings: int) -> int:
        """A shard is the unit of parallel work, and the most that a kill can lose on each worker."""
        return math.ceil(postings / (self.shard_rows or min(max(postings / 64, 2000), 50_000)))
