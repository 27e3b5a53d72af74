"""Each engine gives the serial run's results, also after a worker is killed."""

import os
import sys

import pytest

from tests.support.runs import outcome, start, wait_until
from tests.support.sweeps import finish, free_port, kill_a_worker, workers

SLOW = {"NOISE_SLEEP": "0.25"}


def two_ranks():
    # With --cpu, accelerate would start one process whatever --num_processes says.
    launch = [
        sys.executable,
        "-m",
        "accelerate.commands.launch",
        "--multi_gpu",
        "--num_processes",
        "2",
    ]
    return [*launch, "--main_process_ip", "127.0.0.1", "--main_process_port", str(free_port())]


@pytest.mark.integration
def test_two_accelerate_ranks(sweep, tmp_path):
    killed = start(*sweep, "out=a", launcher=two_ranks(), env=os.environ | {"NOISE_SLEEP": "0.5"})
    kill_a_worker(tmp_path / "a")
    assert finish(killed).returncode != 0
    before = workers(tmp_path / "a")
    again = finish(start(*sweep, "out=a", launcher=two_ranks(), env=os.environ | SLOW))
    assert again.returncode == 0, again.stderr_text
    assert len(workers(tmp_path / "a") - before) == 2
    assert outcome(tmp_path / "a") == outcome(tmp_path / "serial")


@pytest.mark.integration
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


@pytest.mark.integration
def test_a_job_takes_several_runs_and_finished_runs_queue_nothing(sweep, memreel, tmp_path):
    def jobs_queued():
        return len(list(tmp_path.glob("a/.launcher/.submitit/*/*_submitted.pkl")))

    command = ["rollout", *sweep, "out=a", "hydra/launcher=submitit_local", "runs_per_job=3"]
    memreel(*command)
    assert jobs_queued() == len(workers(tmp_path / "a")) == 2
    # The machine that submits has no GPU.
    assert memreel(*command, "device=cuda").err.count("0 shots made, 7 kept") == 4
    assert jobs_queued() == 2
    (tmp_path / "a/none/tale/seed_1/shots/0003/clip.mp4").write_bytes(b"damaged")
    memreel(*command)
    assert jobs_queued() == 3
    assert outcome(tmp_path / "a") == outcome(tmp_path / "serial")
