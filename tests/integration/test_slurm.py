"""The `slurm` preset, as shipped, on a real Slurm of one node whose GPUs are only declared."""

import getpass
import os
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.runs import committed, outcome, start, wait_until
from tests.support.sweeps import addresses_listened_on, end, finish, free_port, workers

PRESET = "hydra/launcher=slurm"
_CONFIG = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={controller}
SlurmdPort={node}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={home}/munge.socket,cred_expire=10
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
StateSaveLocation={home}
SlurmdSpoolDir={home}
SlurmctldPidFile={home}/controller.pid
SlurmdPidFile={home}/node.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
MaxArraySize=3
GresTypes=gpu
NodeName={host} NodeAddr=127.0.0.1 CPUs=16 RealMemory=400000 Gres=gpu:2
PartitionName=gpu Nodes=ALL Default=YES State=UP
"""


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout


@pytest.fixture(scope="module", autouse=True)
def cluster():
    with tempfile.TemporaryDirectory(prefix="slurm") as home, pytest.MonkeyPatch.context() as patch:
        facts = {"host": socket.gethostname().partition(".")[0], "user": getpass.getuser()}
        ports = {"controller": free_port(), "node": free_port()}
        Path(home, "slurm.conf").write_text(_CONFIG.format(home=home, **facts, **ports))
        Path(home, "gres.conf").write_text("Name=gpu File=/dev/null\nName=gpu File=/dev/zero\n")
        Path(home, "munge.key").write_bytes(os.urandom(128))
        patch.setenv("SLURM_CONF", f"{home}/slurm.conf")
        patch.setenv("PATH", f"{os.environ['PATH']}:/usr/sbin")
        files = [f"--{name}-file={home}/munge.{name}" for name in ("key", "pid", "seed", "log")]
        munge = ["munged", "--foreground", "--force", f"--socket={home}/munge.socket", *files]
        daemons = [subprocess.Popen(munge)]
        try:
            wait_until(Path(home, "munge.socket").exists, 20)
            daemons += [subprocess.Popen([name, "-D"]) for name in ("slurmctld", "slurmd")]
            wait_until(lambda: "idle" in slurm("sinfo", "-h", "-o", "%T").split(), 60)
            assert set().union(*map(addresses_listened_on, daemons)) == {"127.0.0.1"}
            yield
        finally:
            slurm("scancel", "--me")
            for daemon in reversed(daemons):
                end(daemon)


def submitted():
    """Every job that Slurm still remembers: its id, GPUs and restarts."""
    listing = slurm("squeue", "-h", "-r", "-t", "all", "-O", "JobArrayID,tres-per-node,RestartCnt")
    return {tuple(line.split()) for line in listing.splitlines()}


def test_a_sweep_longer_than_an_array_survives_a_requeue_and_then_queues_nothing(
    sweep, memreel, tmp_path
):
    before = submitted()
    process = start(*sweep, "out=a", PRESET, env=os.environ | {"NOISE_SLEEP": "0.7"})
    try:
        wait_until(lambda: committed(tmp_path / "a") >= 3 or process.poll() is not None)
        slurm("scontrol", "requeue", slurm("squeue", "-h", "-t", "R", "-o", "%i").split()[0])
    finally:
        assert finish(process).returncode == 0, process.stderr_text
    assert outcome(tmp_path / "a") == outcome(tmp_path / "serial")
    jobs = submitted() - before
    assert sorted(restarts for _, _, restarts in jobs) == ["0", "1"]
    assert all(gpus.endswith("gpu:1") for _, gpus, _ in jobs)

    assert memreel("rollout", *sweep, "out=a", PRESET).err.count("0 shots made, 7 kept") == 4
    assert submitted() - before == jobs


def test_a_job_that_runs_out_of_time_is_queued_again(sweep, tmp_path):
    before = submitted()
    limit = ["hydra.launcher.timeout_min=1", "hydra.launcher.signal_delay_s=20", "runs_per_job=4"]
    process = start(*sweep, "out=a", PRESET, *limit, env=os.environ | {"NOISE_SLEEP": "2"})
    assert finish(process).returncode == 0, process.stderr_text
    ((_, _, restarts),) = submitted() - before
    assert int(restarts) >= 1 and len(workers(tmp_path / "a")) > 1
    assert outcome(tmp_path / "a") == outcome(tmp_path / "serial")
