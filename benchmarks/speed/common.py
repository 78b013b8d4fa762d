"""A corpus of any size from real postings, and timing."""

import gzip
import json
import random
import time
from pathlib import Path

_FILES = 8


def real_postings(folder: str) -> list[dict]:
    rows = [json.loads(line) for file in sorted(Path(folder).glob("*.jsonl.gz")) for line in gzip.open(file)]  # noqa: SIM115
    random.Random(0).shuffle(rows)
    return [row for row in rows if row["text"]]


def write_corpus(real: list[dict], size: int, folder: Path) -> Path:
    """Each round through the real postings has texts of its own, so the share of duplicates stays theirs."""
    folder.mkdir()
    for file in range(_FILES):
        with (folder / f"{file}.jsonl").open("w") as lines:
            for number in range(file, size, _FILES):
                turn, place = divmod(number, len(real))
                row = real[place] | {"id": str(number), "text": f"{real[place]['text']} Round {turn}."}
                print(json.dumps(row, ensure_ascii=False), file=lines)
    return folder


def timed(function, *arguments, **options):
    started = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - started
