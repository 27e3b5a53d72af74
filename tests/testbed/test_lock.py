import fcntl
import json
import os
import threading

import pytest

from testbed.disk.lock import LOCK, BusyError, FolderLock


@pytest.fixture
def foreign(tmp_path):
    """The lock file of a process on another machine."""
    (tmp_path / LOCK).write_text(json.dumps({"host": "another-node", "pid": 7}))
    with (tmp_path / LOCK).open() as file:
        yield file


def test_a_dead_nodes_lock_is_taken_once_its_lease_ends(tmp_path, foreign):
    fcntl.flock(foreign, fcntl.LOCK_EX)
    with FolderLock(tmp_path, lease=0.2):
        assert json.loads((tmp_path / LOCK).read_text())["pid"] == os.getpid()
    assert not (tmp_path / LOCK).exists()


def test_a_live_node_keeps_its_lock_even_where_flock_does_not_cross_machines(tmp_path, foreign):
    heartbeat = threading.Timer(0.5, os.utime, [tmp_path / LOCK])
    heartbeat.start()
    with pytest.raises(BusyError, match="another-node"), FolderLock(tmp_path, lease=20):
        pass


def test_a_writer_that_was_replaced_stops_and_leaves_the_new_lock(tmp_path):
    with FolderLock(tmp_path) as lock:
        lock.check()
        (tmp_path / LOCK).unlink()
        (tmp_path / LOCK).write_text("the successor's")
        with pytest.raises(BusyError):
            lock.check()
    assert (tmp_path / LOCK).exists()
