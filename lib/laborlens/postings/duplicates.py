"""Remove a shard's duplicates, and group its edited reposts."""

import hashlib
import zlib
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from laborlens.postings import similarity
from laborlens.postings.clean import encoded_words
from laborlens.runtime.workspace import Shard


def shard_numbers(firm_ids: Sequence[str | None], texts: Sequence[str], shards: int) -> list[int]:
    """A firm's postings all meet in one shard, so later stages need no second shuffle.

    Postings with no known firm are spread by their text, which still brings duplicates together.
    """
    keys = (firm.encode() if firm else _compared(text) for firm, text in zip(firm_ids, texts, strict=True))
    return [zlib.crc32(key) % shards for key in keys]


def deduplicate(records: pa.Table, repost_similarity: float) -> Shard:
    """One posting for each firm, title, text, location and year.

    The year is part of the key, or a job that is advertised every year would count in its first alone.
    """
    # The earliest copy survives. The other keys make the choice independent of the order of arrival.
    records = records.sort_by([("posted", "ascending"), ("source_id", "ascending"), ("where", "ascending")])
    ids, survivors, signed, owners = [], {}, [], []
    columns = (records[name].to_pylist() for name in ("firm_id", "title", "text", "location", "year"))
    for row, (firm, title, text, location, year) in enumerate(zip(*columns, strict=True)):
        tokens = encoded_words(text)
        content = b" ".join(tokens)
        ids.append(
            posting := _hash(str(firm).encode(), _compared(title), content, _compared(location), str(year).encode())
        )
        if posting not in survivors:
            survivors[posting] = row
            signed.append(similarity.signature(tokens))
            # With no firm to go by, only the same text is a repost.
            owners.append(firm or _hash(content))
    records = records.append_column("posting_id", pa.array(ids, pa.string()))
    rows = np.array(list(survivors.values()), dtype=np.int64)
    order = np.argsort(list(survivors))
    postings = records.take(rows[order])
    owner_codes = pd.factorize(np.array(owners, dtype=object)[order], sort=True)[0]
    labels = similarity.groups(similarity.stacked(signed)[order], owner_codes, repost_similarity)
    # A group takes the least of its postings' ids.
    first_members = np.unique(labels, return_index=True)[1]
    postings = postings.append_column("duplicate_group", postings["posting_id"].take(first_members[labels]))
    copies = records.take(np.setdiff1d(np.arange(records.num_rows), rows))
    return Shard(
        {"postings": postings, "duplicates": copies.select(["source_id", "where", "posting_id"])},
        {
            "records": records.num_rows,
            "postings": postings.num_rows,
            "groups": len(first_members),
            **_calendar(postings),
        },
    )


def _compared(text: str | None) -> bytes:
    return b" ".join(encoded_words(text))


def _hash(*parts: bytes) -> str:
    return hashlib.blake2b(b"\x1f".join(parts), digest_size=10).hexdigest()


def _calendar(postings: pa.Table) -> Counter[str]:
    months = pc.strftime(postings["posted"].drop_null(), "month:%Y-%m").to_pylist()
    return Counter([*months, *(f"year:{year}" for year in postings["year"].drop_null().to_pylist())])
