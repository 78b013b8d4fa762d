import json
import os
import re
import subprocess
import sys
from pathlib import Path

import laborlens

ROOT = Path(__file__).parents[2]


def test_the_doctor_trains_and_scores_on_two_workers(shared_ray, tmp_path, capsys):
    run = laborlens.run("doctor", "cpu", out=tmp_path)

    found, printed = json.loads((run.results / "doctor.json").read_text()), capsys.readouterr().out
    assert sum(found["machines"].values()) == 2 and found["collective"]["gb_per_second"] > 0
    assert all(found[name]["fast_paths"]["packed"] for name in ("student", "llm", "scoring"))
    assert f"trains on {found['student']['tokens_per_second']:,.0f} tokens a second" in printed
    assert "2 CPU workers can train and score in fp32" in printed


def test_the_gpu_benchmark_runs_on_a_cpu_with_no_ray_and_no_download():
    script = "import runpy, sys; sys.modules['ray'] = None; runpy.run_path(sys.argv.pop(1), run_name='__main__')"
    command = [sys.executable, "-c", script, ROOT / "benchmarks" / "gpu", "--tiny"]
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    printed = subprocess.run(command, env=offline, capture_output=True, text=True, check=True).stdout

    for row in ("fine-tuning", "student", "scoring", "titles", "cpu"):
        assert re.search(rf"^{row} +[\d.]+ (and [\d.]+ )?times ", printed, re.MULTILINE)
    assert "fp8: " in printed and "int8: " in printed and "by trie" in printed
