import subprocess

import trades
from submission import head_node

import laborlens


def test_titles_are_coded_through_ray_job_submit(tmp_path):
    (tmp_path / "answers.csv").write_text("Beruf\nHolzmeisterin\nStudentin\n")
    settings = trades.save(tmp_path) | {
        "input": tmp_path / "answers.csv",
        "encoder.model": "null",
        "out": tmp_path / "run",
    }
    script = ["jobs/code_titles.py", *(f"{key}={value}" for key, value in settings.items())]

    with head_node(tmp_path) as head:
        job = subprocess.run(head.command(script), capture_output=True, text=True, **head.options)

    assert job.returncode == 0, job.stdout + job.stderr
    assert laborlens.open_run(tmp_path / "run")["codes"].code.fillna("").tolist() == ["113", ""]
