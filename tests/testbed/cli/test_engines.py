"""Each engine gives the serial run's results, also after a worker is killed."""

import os
import signal
import socket
import sys
import tempfile

import psutil
import pytest
from hydra import compose, initialize_config_dir

from testbed.cli.config import CONF
from tests.support.data import skeleton, write_json
from tests.support.runs import NOISE, committed, outcome, records, start, wait_until

SLOW = {"NOISE_SLEEP": "0.25"}


@pytest.fixture
def sweep(memreel, tmp_path):
    story = write_json(tmp_path / "tale.json", skeleton())
    words = ["-m", NOISE, "memory=none,recency", "seed=1,2", f"stories={story}"]
    memreel("rollout", *words, "out=serial")
    return words


def workers(out):
    return {record["worker"] for run in out.glob("*/*/seed_*") for record in records(run)}


def kill_a_worker(out):
    wait_until(lambda: committed(out) >= 2)
    log = next(log for log in out.glob("*/*/*/shots.jsonl") if b"\n" in log.read_bytes())
    os.kill(int(records(log.parent)[0]["worker"].rpartition(":")[2]), signal.SIGKILL)


def finish(process):
    try:
        process.stderr_text = process.communicate(timeout=300)[1]
    finally:
        if process.poll() is None:
            for child in [*psutil.Process(process.pid).children(recursive=True), process]:
                child.kill()
    return process


def two_ranks():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    # With --cpu, accelerate would start one process whatever --num_processes says.
    launch = [
        sys.executable,
        "-m",
        "accelerate.commands.launch",
        "--multi_gpu",
        "--num_processes",
        "2",
    ]
    return [*launch, "--main_process_ip", "127.0.0.1", "--main_process_port", str(port)]


def test_two_accelerate_ranks(sweep, tmp_path):
    killed = start(*sweep, "out=a", launcher=two_ranks(), env=os.environ | {"NOISE_SLEEP": "0.5"})
    kill_a_worker(tmp_path / "a")
    assert finish(killed).returncode != 0
    before = workers(tmp_path / "a")
    again = finish(start(*sweep, "out=a", launcher=two_ranks(), env=os.environ | SLOW))
    assert again.returncode == 0, again.stderr_text
    assert len(workers(tmp_path / "a") - before) == 2
    assert outcome(tmp_path / "a") == outcome(tmp_path / "serial")


def test_submitit(sweep, memreel, tmp_path):
    launcher = "hydra/launcher=submitit_local"
    killed = start(*sweep, "out=a", launcher, env=os.environ | {"NOISE_SLEEP": "0.5"})
    kill_a_worker(tmp_path / "a")
    assert finish(killed).returncode == 1 and "Traceback" not in killed.stderr_text
    wait_until(lambda: "running" not in memreel("status", "a").out)
    memreel("rollout", *sweep, "out=a", launcher)
    assert len(workers(tmp_path / "a")) > 1
    assert outcome(tmp_path / "a") == outcome(tmp_path / "serial")

    memreel("score", "out=a", "judge=timeline", launcher)
    memreel("score", "out=serial", "judge=timeline")
    assert memreel("analyze", "a").out == memreel("analyze", "serial").out
    assert {path.name for path in tmp_path.iterdir()} == {"a", "serial", "tale.json"}


def test_ray_runs_a_killed_task_again(sweep, tmp_path):
    with tempfile.TemporaryDirectory(prefix="ray") as scratch:
        local = {
            "address": "local",
            "+num_cpus": 2,
            "+include_dashboard": "false",
            "+_node_ip_address": "127.0.0.1",
            "+object_store_memory": 10**8,
            "+_temp_dir": scratch,
        }
        words = [
            f"++hydra.launcher.ray.init.{key.lstrip('+')}={value}" for key, value in local.items()
        ]
        words += ["hydra/launcher=ray_gpu", "hydra.launcher.ray.remote.num_gpus=0"]
        alone = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
        process = start(*sweep, "out=a", *words, env=os.environ | SLOW | alone)
        try:
            kill_a_worker(tmp_path / "a")
        finally:
            finish(process)
    assert process.returncode == 0, process.stderr_text
    assert len(workers(tmp_path / "a")) > 1
    assert outcome(tmp_path / "a") == outcome(tmp_path / "serial")


def test_the_presets_ask_for_a_gpu_and_for_requeueing():
    with initialize_config_dir(str(CONF), version_base="1.3"):
        slurm, ray = (
            compose("launch", [f"hydra/launcher={name}"], return_hydra_config=True).hydra.launcher
            for name in ("slurm", "ray_gpu")
        )
    assert slurm.gpus_per_node == 1 and slurm.max_num_timeout > 0 and "Slurm" in slurm._target_
    assert ray.ray.remote.num_gpus == 1 and ray.ray.init.address == "auto"
