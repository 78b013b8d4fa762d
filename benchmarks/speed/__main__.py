"""laborlens beside its peers, each pair on the same input in one run. Run nothing else meanwhile.

pip install ".[benchmarks]"
python benchmarks/speed postings=FOLDER nquads=FILE student=RUN panel=FILE titles=FILE [precision=bf16] [only=A,B]

`postings` holds gzipped JSON Lines with posted, employer, title, location and text. `student` is a run that trained
one. `panel` and `titles` are as for `careers`. `precision` is that of scoring through Ray, and bf16 adds a row.
"""

import sys
import tempfile
from pathlib import Path

import finetuning
import ingest
import scoring

COMPARISONS = {
    "nquads": ingest.against_rdflib,
    "dedupe": ingest.against_datatrove,
    "growth": ingest.against_a_tenth,
    "scoring": scoring.against_sentence_transformers,
    "ray": scoring.against_a_bare_loop,
    "finetuning": finetuning.against_trainer,
}

if __name__ == "__main__":
    given = dict(word.split("=", 1) for word in sys.argv[1:])
    for name in given.get("only", ",".join(COMPARISONS)).split(","):
        with tempfile.TemporaryDirectory() as folder:
            COMPARISONS[name](given, Path(folder))
        sys.stdout.flush()
