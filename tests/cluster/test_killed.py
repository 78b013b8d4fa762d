"""The demo from an installed package, outside the checkout, on a Ray of its own, killed and started again."""

import os
import subprocess
import sys
import time

import pandas as pd
import pytest
from processes import Family
from submission import bare_python, copy_source

import laborlens


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A Python for each way of installing."""
    folder = tmp_path_factory.mktemp("installed")
    source = copy_source(folder / "source")
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    building = [sys.executable, "-m", "build", "--wheel", "--no-isolation"]
    for command in ([*git, "init"], [*git, "add", "."], [*git, "commit", "-m", "All"], building):
        subprocess.run(command, cwd=source, check=True)
    pythons = {}
    for way, package in {"wheel": next(source.glob("dist/*.whl")), "git": f"git+{source.as_uri()}"}.items():
        pythons[way] = bare_python(folder / way)
        options = ["--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed", "--no-compile"]
        subprocess.run([pythons[way], "-m", "pip", "install", *options, package], check=True)
    return pythons


def test_a_wheel_and_git_install_the_same_files_and_the_command(installed, tmp_path):
    def files(python):
        [package] = python.parents[1].glob("lib/*/site-packages/laborlens")
        names = (path for path in package.rglob("*") if path.is_file() and path.suffix != ".pyc")
        return {path.relative_to(package): path.read_bytes() for path in names}

    assert files(installed["git"]) == files(installed["wheel"])
    for python in installed.values():
        usage = subprocess.check_output([python.with_name("laborlens"), "demo", "--help"], cwd=tmp_path, text=True)
        assert "economy.firms" in usage


def test_a_run_killed_while_scoring_finishes_with_the_same_rows_and_stays_on_loopback(
    installed, demo_run, small_demo, tmp_path
):
    out, home = tmp_path / "run", tmp_path / "home"
    home.mkdir()
    settings = [f"{key}={value}" for key, value in small_demo.items()]
    # As in a notebook that has imported Ray before.
    script = "import sys, ray; from laborlens.cli import main; sys.exit(main())"
    command = [installed["git"], "-c", script, "demo", f"out={out}", *settings]
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("RAY_", "PYTHONPATH"))}
    environment["HOME"] = str(home)

    def scored():
        return {path: path.stat().st_mtime_ns for path in out.glob("stages/score-*/done/*.json")}

    with Family(command, env=environment, cwd=tmp_path) as first:
        while first.process.poll() is None and not scored():
            first.look() if any(out.glob("stages/score-*")) else first.note_sockets()
            time.sleep(0.02)
    before = scored()
    assert {stage.key.partition("-")[0]: stage.state for stage in laborlens.open_run(out).status()}[
        "score"
    ] == "partial"

    with (
        (tmp_path / "errors").open("w") as errors,
        Family(command, env=environment, cwd=tmp_path, stderr=errors) as second,
    ):
        while second.process.poll() is None:
            second.note_sockets()
            time.sleep(0.3)

    assert (second.process.returncode, (tmp_path / "errors").read_text()) == (0, "")
    assert 0 < len(before) < len(scored()) and before.items() <= scored().items()
    for table in ("postings", "scores", "index", "effects", "forecasts"):
        pd.testing.assert_frame_equal(laborlens.open_run(out)[table], demo_run[table], atol=1e-4)
    assert first.addresses and all(address.is_loopback for address in first.addresses | second.addresses)
    assert not list(home.glob("*ray*"))
