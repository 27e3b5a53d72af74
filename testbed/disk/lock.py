"""One writer per folder, across processes and machines."""

import fcntl
import json
import os
import socket
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

from memreel.common.errors import MemreelError
from memreel.common.log import inform

LOCK = ".lock"
LEASE_SECONDS = 60.0
_OWNER_WRITE_SECONDS = 2.0


class BusyError(MemreelError):
    """Another process is writing here."""


class FolderLock:
    """An `flock`, which the kernel frees when its owner dies, backed by a lease.

    On a shared filesystem a dead machine's `flock` may never be freed, and a live machine's may
    not be seen. So the owner keeps touching the file, and other machines rely on that heartbeat.
    """

    def __init__(self, folder: Path, name: str = LOCK, lease: float = LEASE_SECONDS) -> None:
        self._path = folder / name
        self._lease = lease
        self._descriptor = -1
        self._released = threading.Event()

    def __enter__(self) -> Self:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        while not self._try_acquire():
            pass
        # A full disk must not keep a run from being opened and reported on.
        with suppress(OSError):
            os.ftruncate(self._descriptor, 0)
            owner = {"host": socket.gethostname(), "pid": os.getpid()}
            os.pwrite(self._descriptor, json.dumps(owner).encode(), 0)
            os.fsync(self._descriptor)
        self._heartbeat = threading.Thread(target=self._renew, daemon=True)
        self._heartbeat.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._released.set()
        self._heartbeat.join()
        if self._is_current(self._descriptor):
            self._path.unlink()
        os.close(self._descriptor)

    def check(self) -> None:
        """Raise if another machine took over while this one was stalled."""
        if not self._is_current(self._descriptor):
            raise BusyError(f"Another process took over {self._path.parent}. Let it finish.")

    def _try_acquire(self) -> bool:
        if self._path.is_symlink():
            raise MemreelError(f"{self._path} is a link, not a lock file. Remove it.")
        try:
            # Only one can create it, even where each machine has an flock of its own.
            descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o666)
            is_new = True
        except FileExistsError:
            try:
                descriptor, is_new = os.open(self._path, os.O_RDWR | os.O_NOFOLLOW), False
            except FileNotFoundError:
                return False
        try:
            if not is_new and _read_owner(descriptor) == (None, None):
                # Its creator is about to write its host and pid.
                time.sleep(min(_OWNER_WRITE_SECONDS, self._lease))
            locked = _flock(descriptor)
            host, pid = _read_owner(descriptor)
            if not self._is_current(descriptor):
                return False
            is_other_host = host not in (None, socket.gethostname())
            if is_other_host and not self._wait_for_heartbeat(host):
                if self._is_current(descriptor):
                    self._path.unlink(missing_ok=True)
                return False
            if is_other_host or not locked:
                raise BusyError(
                    f"{self._path.parent} is being written by process {pid} on {host}. "
                    "Wait for it, or stop it."
                )
            self._descriptor = os.dup(descriptor)
            return True
        finally:
            os.close(descriptor)

    def _wait_for_heartbeat(self, host: str | None) -> bool:
        """Watch for up to one lease. Clocks differ between machines, so only change counts."""
        inform(f"{self._path.parent} is locked by {host}. Waiting up to {self._lease:g} s for it.")
        initial_mtime = self._mtime()
        deadline = time.monotonic() + self._lease
        while initial_mtime is not None and time.monotonic() < deadline:
            time.sleep(self._lease / 30)
            if self._mtime() != initial_mtime:
                return self._mtime() is not None
        return False

    def _mtime(self) -> int | None:
        try:
            # Opening the file makes NFS refresh what it has cached about it.
            with self._path.open("rb") as file:
                return os.fstat(file.fileno()).st_mtime_ns
        except FileNotFoundError:
            return None

    def _is_current(self, descriptor: int) -> bool:
        try:
            return os.path.samestat(os.fstat(descriptor), self._path.stat())
        except OSError:
            return False

    def _renew(self) -> None:
        while not self._released.wait(self._lease / 12):
            with suppress(OSError):
                os.utime(self._descriptor)


def _flock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        raise MemreelError(
            f"This filesystem cannot lock files ({error.strerror}). Choose another out= folder."
        ) from error
    return True


def _read_owner(descriptor: int) -> tuple[str | None, int | None]:
    try:
        owner = json.loads(os.pread(descriptor, 4096, 0))
        return owner["host"], owner["pid"]
    except (ValueError, KeyError, TypeError):
        return None, None


def lock_owner(folder: Path, name: str = LOCK) -> str | None:
    """Return who is writing this folder, without taking its lock."""
    try:
        with (folder / name).open("rb") as file:
            (host, pid), mtime = _read_owner(file.fileno()), os.fstat(file.fileno()).st_mtime
        if pid is not None and host == socket.gethostname():
            with suppress(PermissionError):
                os.kill(pid, 0)
    except (FileNotFoundError, ProcessLookupError):
        return None
    return f"process {pid} on {host}" if pid and time.time() - mtime < LEASE_SECONDS else None
