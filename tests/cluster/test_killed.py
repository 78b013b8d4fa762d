"""The demo on a Ray of its own, killed and started again."""

import os
import sys
import time

import pandas as pd
from processes import Family

import laborlens


def test_a_run_killed_while_scoring_finishes_with_the_same_rows_and_stays_on_loopback(demo_run, small_demo, tmp_path):
    out, home = tmp_path / "run", tmp_path / "home"
    home.mkdir()
    settings = [f"{key}={value}" for key, value in small_demo.items()]
    # As in a notebook that has imported Ray before.
    script = "import sys, ray; from laborlens.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", script, "demo", f"out={out}", *settings]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")} | {
        "HOME": str(home)
    }

    def scored():
        return {path: path.stat().st_mtime_ns for path in out.glob("stages/score-*/done/*.json")}

    with Family(command, env=environment) as first:
        while first.process.poll() is None and not scored():
            first.look() if any(out.glob("stages/score-*")) else first.note_sockets()
            time.sleep(0.02)
    before = scored()
    assert {stage.key.partition("-")[0]: stage.state for stage in laborlens.open_run(out).status()}[
        "score"
    ] == "partial"

    with (tmp_path / "errors").open("w") as errors, Family(command, env=environment, stderr=errors) as second:
        while second.process.poll() is None:
            second.note_sockets()
            time.sleep(0.3)

    assert (second.process.returncode, (tmp_path / "errors").read_text()) == (0, "")
    assert 0 < len(before) < len(scored()) and before.items() <= scored().items()
    for table in ("postings", "scores", "index", "effects", "forecasts"):
        pd.testing.assert_frame_equal(laborlens.open_run(out)[table], demo_run[table], atol=1e-4)
    assert first.addresses and all(address.is_loopback for address in first.addresses | second.addresses)
    assert not list(home.glob("*ray*"))
