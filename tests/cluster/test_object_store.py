"""input= and out= on S3, against moto's server on loopback."""

import os
import subprocess
import sys

import fsspec
import pandas as pd
import pytest
from moto.server import ThreadedMotoServer

import laborlens
from laborlens.runtime import locks, storage
from laborlens.runtime.errors import UserError


@pytest.fixture(scope="module")
def bucket():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    environment = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}"}
    environment |= {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "key", "AWS_EC2_METADATA_DISABLED": "true"}
    with pytest.MonkeyPatch.context() as patch:
        for name, value in environment.items():
            patch.setenv(name, value)
        fsspec.filesystem("s3").mkdir("bucket")
        yield "s3://bucket"
    server.stop()


def test_a_job_reads_and_writes_there_and_a_second_reuses_it(bucket, tmp_path):
    rows = pd.DataFrame({"company": ["Acme", "ACME Ltd", "Bolt"], "description": "Filing", "date": "2024-01-02"})
    storage.write_bytes(storage.locate(f"{bucket}/postings/a.csv"), rows.to_csv(index=False).encode())
    # With a Ray of its own, whose workers have the server's address.
    command = [sys.executable, "-c", "import sys; from laborlens.cli import main; sys.exit(main())", "ingest"]
    command += [f"input={bucket}/postings", f"out={bucket}/runs/a"]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}

    first, second = (
        subprocess.run(command, capture_output=True, text=True, env=environment, cwd=tmp_path) for _ in range(2)
    )
    assert "3 stages computed" in first.stdout and "3 reused" in second.stdout, first.stderr
    run = laborlens.open_run(f"{bucket}/runs/a")
    assert (len(run["postings"]), len(run["duplicates"])) == (2, 1) and (run.results / "ingest.json").exists()
    assert {stage.state for stage in run.status()} == {"done"} and not list(tmp_path.iterdir())


def test_a_lease_keeps_a_second_job_out_until_it_is_given_back_or_lapses(bucket, monkeypatch):
    monkeypatch.setattr(locks, "RENEWAL", 0.3)
    folder = storage.locate(f"{bucket}/runs/locked")

    with locks.holding(folder), pytest.raises(UserError, match="Another job is running"), locks.holding(folder):
        pass
    storage.write_bytes(folder / ".locks/000002", b"of a job that was killed")
    with locks.holding(folder):
        assert (folder / ".locks/000003").read_bytes()
