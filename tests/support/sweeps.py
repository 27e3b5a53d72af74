"""Helpers for tests that run a sweep in several processes."""

import os
import signal
import socket

import psutil
import pytest

from tests.support.data import skeleton, write_json
from tests.support.runs import NOISE, committed, records, wait_until


@pytest.fixture
def sweep(memreel, tmp_path):
    """The words of a sweep of four runs, whose results in one process are under `serial`."""
    story = write_json(tmp_path / "tale.json", skeleton())
    words = ["-m", NOISE, "memory=none,recency", "seed=1,2", f"stories={story}"]
    memreel("rollout", *words, "out=serial")
    return words


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def workers(out):
    return {r["worker"] for log in out.glob("*/*/seed_*/shots.jsonl") for r in records(log.parent)}


def kill_a_worker(out):
    wait_until(lambda: committed(out) >= 2)
    log = next(log for log in out.glob("*/*/*/shots.jsonl") if b"\n" in log.read_bytes())
    os.kill(int(records(log.parent)[0]["worker"].rpartition(":")[2]), signal.SIGKILL)


def family(process):
    return [*psutil.Process(process.pid).children(recursive=True), psutil.Process(process.pid)]


def end(process):
    if process.poll() is None:
        for member in family(process):
            try:
                member.kill()
            except psutil.NoSuchProcess:
                continue
        process.wait()


def finish(process):
    try:
        process.stderr_text = process.communicate(timeout=400)[1]
    finally:
        end(process)
    return process


def addresses_listened_on(process):
    sockets = (s for member in family(process) for s in member.net_connections("tcp"))
    return {s.laddr.ip.removeprefix("::ffff:") for s in sockets if s.status == psutil.CONN_LISTEN}
