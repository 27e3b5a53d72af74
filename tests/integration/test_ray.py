"""The `ray_gpu` preset, as shipped, on a head from `ray start` whose GPUs are only declared."""

import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.runs import outcome, start, wait_until
from tests.support.sweeps import (
    addresses_listened_on,
    end,
    finish,
    free_port,
    kill_a_worker,
    workers,
)


@pytest.fixture
def cluster():
    """The environment of a user of the cluster."""
    with tempfile.TemporaryDirectory(prefix="ray") as home:
        environment = os.environ | {
            "RAY_TMPDIR": home,
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_USAGE_STATS_ENABLED": "0",
            # Keeps every socket on loopback.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "NOISE_SLEEP": "0.25",
        }
        command = [
            Path(sys.executable).with_name("ray"), "start", "--head", "--block",
            "--node-ip-address=127.0.0.1", f"--port={free_port()}", "--include-dashboard=false",
            "--num-cpus=2", "--num-gpus=2", "--object-store-memory=100000000",
        ]  # fmt: skip
        head = subprocess.Popen(command, env=environment)
        try:
            wait_until(Path(home, "ray/ray_current_cluster").exists, 90)
            assert addresses_listened_on(head) == {"127.0.0.1"}
            yield environment
        finally:
            end(head)


def test_ray_runs_a_killed_task_again(sweep, cluster, tmp_path):
    process = start(*sweep, "out=a", "hydra/launcher=ray_gpu", env=cluster)
    try:
        kill_a_worker(tmp_path / "a")
    finally:
        assert finish(process).returncode == 0, process.stderr_text
    # Two GPUs and one kill: workers are kept between tasks, and so are their weights.
    assert 1 < len(workers(tmp_path / "a")) <= 3
    assert outcome(tmp_path / "a") == outcome(tmp_path / "serial")
