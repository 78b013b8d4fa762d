"""The paper's four strategies with German BERT, its boosted trees and the default, on three of KldB's main groups.

python benchmarks/coding_strategies.py SPLITS OUT

SPLITS holds kldb2010_structure.csv, kldb_index_train.csv and kldb_index_test.csv.
"""

import sys
from pathlib import Path

import pandas as pd

import laborlens

MAIN_GROUPS = ("12", "42", "54")
MODELS = ["default", "boosted", "flat", "augmented", "digits", "hierarchical"]
TRAINING = {"epochs": 5, "batch_size": 32, "micro_batch": 16, "learning_rate": 1e-4}


def main(splits: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    files = {"taxonomy": "kldb2010_structure.csv", "index": "kldb_index_train.csv", "input": "kldb_index_test.csv"}
    for name in files.values():
        rows = pd.read_csv(splits / name, dtype=str)
        is_area = rows.code.isin([group[0] for group in MAIN_GROUPS])
        rows[rows.code.str.startswith(MAIN_GROUPS) | is_area].to_csv(out / name, index=False)
    parts = {key: out / name for key, name in files.items()}
    run = laborlens.run(
        "code", out=out / "run", models=MODELS, precision="bf16", finetune={"training": TRAINING}, **parts
    )
    figures = run["agreement"].query("titles == 'all'")
    for metric in ("accuracy", "kappa", "top_3"):
        print(metric, figures.pivot(index="model", columns="digits", values=metric).round(3).to_string(), sep="\n")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
