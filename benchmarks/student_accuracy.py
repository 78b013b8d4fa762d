"""How well a run's student agrees with labels that played no part in the run, overall and by source.

    python benchmarks/student_accuracy.py RUN_FOLDER LABELS.csv

The CSV file has the columns title, text, aife, task and source.
"""

import sys

import pandas as pd

import laborlens
from laborlens.aife import calibration
from laborlens.aife.scorer import Scorer
from laborlens.recipes.teach import clean_labels
from laborlens.runtime import sources, storage


def main(out: str, file: str) -> None:
    stages = {output.folder.name.partition("-")[0]: output for output in laborlens.open_run(out).finished()}
    labels = clean_labels(sources.find(file, "labels")).rows.assign(source=pd.read_csv(file).source)
    with storage.downloaded(stages["student"].folder / "model") as model:
        columns = Scorer(model, "cpu", "fp32", 2048)(labels.title.fillna("").tolist(), labels.text.tolist())
    raw = pd.DataFrame(
        {name: column.to_numpy() for name, column in columns.items() if name != "embedding"}, labels.index
    )
    rows = []
    for scale, knots in {"raw": calibration.IDENTITY, "calibrated": stages["calibrate"].facts["knots"]}.items():
        scores = calibration.apply(knots, raw)
        for source, part in [("all", labels), *labels.groupby("source")]:
            rows.append({"scores": scale, "source": source} | calibration.agreement(part, scores.loc[part.index]))
    print(pd.DataFrame(rows).round(3).to_string(index=False))


if __name__ == "__main__":
    main(*sys.argv[1:])
