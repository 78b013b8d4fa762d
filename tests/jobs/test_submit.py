"""`ray job submit` from a checkout, with a Python in which laborlens is not installed."""

import os
import shutil
import socket
import subprocess
import sysconfig
import tempfile
import time
import venv
from pathlib import Path

import pandas as pd
from processes import Family

import laborlens
from laborlens.runtime import cluster

ROOT = Path(__file__).parents[2]


def bare_python(folder):
    """It sees our dependencies but not their .pth files, and so not the editable install."""
    venv.create(folder, symlinks=True)
    [packages] = folder.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return folder / "bin" / "python"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def test_the_pipeline_runs_through_ray_job_submit(demo_run, small_demo, tmp_path):
    python, checkout = bare_python(tmp_path / "venv"), tmp_path / "checkout"
    for name in ("lib", "jobs", "configs"):
        shutil.copytree(ROOT / name, checkout / name, ignore=shutil.ignore_patterns("__pycache__", "*.egg-info"))
    shutil.copy(ROOT / "runtime-env.yaml", checkout)
    with cluster.loopback_environment():
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment["PATH"] = f"{python.parent}{os.pathsep}{environment['PATH']}"
    options = {"env": environment, "cwd": checkout}
    assert subprocess.run([python, "-c", "import laborlens"], capture_output=True, **options).returncode

    ray, dashboard = [python, "-m", "ray.scripts.scripts"], free_port()
    ports = {"port": free_port(), "dashboard-port": dashboard, "dashboard-agent-listen-port": free_port()}
    head = [*ray, "start", "--head", "--block", "--num-cpus=2", "--num-gpus=0", f"--object-store-memory={2**29}"]
    head += ["--node-ip-address=127.0.0.1", "--dashboard-host=127.0.0.1", *(f"--{key}={n}" for key, n in ports.items())]
    [files] = Path(demo_run.path).glob("stages/simulate-*")
    settings = {key: value for key, value in small_demo.items() if not key.startswith("economy.")} | {
        "input": files / "postings.nq.gz",
        "teacher.labels": files / "generator-labels.csv",
        "gold": files / "gold.csv",
        "out": tmp_path / "run",
    }
    submit = [*ray, "job", "submit", f"--address=http://127.0.0.1:{dashboard}", "--runtime-env=runtime-env.yaml"]
    submit += [
        "--working-dir=.",
        "--",
        "python",
        "jobs/pipeline.py",
        "demo",
        *(f"{k}={v}" for k, v in settings.items()),
    ]

    # Short, since Ray keeps its sockets there.
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        Family([*head, f"--temp-dir={scratch}"], **options) as node,
    ):
        while not Path(scratch, "ray_current_cluster").exists():
            assert node.process.poll() is None
            time.sleep(0.2)
        job = subprocess.run(submit, capture_output=True, text=True, **options)
        node.note_sockets()

    assert job.returncode == 0 and "15 stages computed" in job.stdout, job.stdout + job.stderr
    assert all(address.is_loopback for address in node.addresses)
    pd.testing.assert_frame_equal(laborlens.open_run(tmp_path / "run")["effects"], demo_run["effects"], atol=1e-4)
