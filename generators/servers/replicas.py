"""A server's replicas: which of them are up, and which takes the next job."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from adapters.servers.connection import AttemptError, Connection
from memreel.common.errors import MemreelError
from memreel.common.log import inform
from testbed.disk.files import hash_json

#: While others are up, a replica that is down gets one job's attempt in this time.
_RECHECK_SECONDS = 30
_REMINDER_SECONDS = 60
#: One lock for each server that takes one job at a time. Both stages may share a server.
_server_locks = defaultdict[str, threading.Lock](threading.Lock)


class Replicas(dict[str, Connection]):
    """Connections by a hash of their URL, which is safe to store in a receipt."""

    def __init__(
        self, url: str | Sequence[str], concurrency: int, patience: float, **settings: Any
    ) -> None:
        urls = [url] if isinstance(url, str) else list(url)
        if not urls:
            raise MemreelError("A server's url is empty. Give one, or a list of replicas.")
        super().__init__({hash_json(url)[:12]: Connection(url, **settings) for url in urls})
        #: The seconds for which an outage is waited out.
        self.patience = patience
        #: Each replica takes one job at a time.
        self.is_serial = False
        self.has_delivered = False
        #: Why no further job is sent: the only reply so far could not be read.
        self.fault: MemreelError | None = None
        self._slots, self._lock = threading.BoundedSemaphore(concurrency), threading.Lock()
        self._load = dict.fromkeys(self, 0)
        self._down_since: dict[str, float] = {}
        self._tried_at: dict[str, float] = {}
        self._reported_at: dict[str, float] = {}

    @property
    def any_up(self) -> bool:
        return any(key not in self._down_since for key in self)

    @contextmanager
    def lease(self, preferred: str | None) -> Iterator[str]:
        """Take a slot, and yield the preferred replica's key, or else the best one's."""
        with self._slots:
            with self._lock:
                key = preferred if preferred in self else self._least_busy()
                assert key is not None
                # Reinsert at the end, so that equally busy replicas are used round-robin.
                self._load[key] = self._load.pop(key) + 1
                self._tried_at[key] = time.monotonic()
            try:
                with _server_locks[self[key].shown] if self.is_serial else nullcontext():
                    yield key
            finally:
                with self._lock:
                    self._load[key] -= 1

    def mark_up(self, key: str) -> None:
        with self._lock:
            if self._down_since.pop(key, None) is not None:
                inform(f"{self[key].shown} answers again.")

    def mark_down(self, key: str, error: AttemptError) -> float:
        """Note an outage, say what is being waited for, and return its length in seconds."""
        with self._lock:
            now, is_new = time.monotonic(), key not in self._down_since
            seconds = now - self._down_since.setdefault(key, now)
            if is_new or (not self.any_up and now > self._reported_at[key] + _REMINDER_SECONDS):
                self._reported_at[key] = now
                left = max(0, self.patience - seconds)
                plan = "Using the others" if self.any_up else f"Waiting up to {left:.0f} s for it"
                inform(f"{self[key].shown} is not available ({error}). {plan}.")
            return seconds

    def _least_busy(self) -> str:
        due = time.monotonic() - _RECHECK_SECONDS
        keys = [key for key in self._load if key in self]
        usable = [k for k in keys if k not in self._down_since or self._tried_at.get(k, due) <= due]
        return min(usable or keys, key=self._load.__getitem__)
