"""One render on a server, as a state machine that all protocols share.

    new --submit--> submitted --poll--> done --download, decode--> delivered

A receipt on disk holds the state, so a later command goes on from it. Only a job that is lost, has
failed or is stuck goes back to `new`. A finished one never does, even if it cannot be read.
"""

import json
import re
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Generic, TypeVar

from adapters.servers.connection import (
    AttemptError,
    Connection,
    MalformedReplyError,
    TransportError,
)
from generators.servers.replicas import Replicas
from memreel.common.errors import ContractError, MemreelError, RefusedError
from testbed.disk.files import atomic_write
from testbed.loop.render_limit import render_limit
from testbed.loop.render_queue import current_shot

Result = TypeVar("Result")

#: The error codes with which OpenAI, Azure, LiteLLM and Seedance refuse a prompt or its result.
_REFUSAL = re.compile(
    r"content_?policy_?violation|moderation_blocked|content_filter|SensitiveContent", re.I
)
_MAX_PAUSE_SECONDS = 15
_HANDLE = ".job"


class JobLostError(Exception):
    """The server does not know the job, as after a restart."""


class JobFailedError(Exception):
    """The job ended without a result. Its argument is the server's reason."""


class Job(ABC, Generic[Result]):
    """A request in one protocol. Its methods make one attempt, and may raise `AttemptError`."""

    #: Of the result's file in the receipt.
    suffix: str
    #: The reply to `submit` is the result, so a job cannot outlive its request.
    is_synchronous = False

    def new_handle(self) -> str | None:
        """Return an id for the job, if the protocol lets the client choose it."""
        return None

    @abstractmethod
    def prepare(self, replica: Connection) -> None:
        """Make the requests that come before `submit`, and that cost nothing."""

    @abstractmethod
    def submit(self, replica: Connection, handle: str | None) -> str:
        """Request the render, and return the handle by which its result is fetched."""

    @abstractmethod
    def is_done(self, replica: Connection, handle: str) -> bool:
        """Poll the job. It may raise `JobLostError` or `JobFailedError`."""

    @abstractmethod
    def download(self, replica: Connection, handle: str) -> bytes:
        """Fetch a finished job's file. Raise `ValueError` if the reply leads to none."""

    @abstractmethod
    def decode(self, content: bytes) -> Result:
        """Read the file. Raise `ValueError` if it is not of the expected kind."""

    def discard(self, replica: Connection, handle: str) -> None:
        """Cancel the job, or free what it holds on the server."""


class Receipt:
    """On-disk state of one request, which survives a killed process until the shot is saved."""

    def __init__(self, name: str) -> None:
        folder = current_shot().receipts
        #: None outside a run, as in a probe.
        self.path = folder and folder / name

    def read(self, suffix: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return self.path.with_suffix(suffix).read_bytes() if self.path else None
        return None

    def write(self, suffix: str, content: bytes) -> None:
        if self.path:
            with atomic_write(self.path.with_suffix(suffix)) as scratch:
                scratch.write_bytes(content)

    def drop(self, suffix: str) -> None:
        if self.path:
            self.path.with_suffix(suffix).unlink(missing_ok=True)


class JobRun(Generic[Result]):
    """Takes a job to its result. With `pinned`, only that replica may render it."""

    def __init__(
        self, job: Job[Result], replicas: Replicas, receipt: Receipt, pinned: str | None = None
    ) -> None:
        self._job, self._replicas, self._receipt, self._pinned = job, replicas, receipt, pinned
        self._key, self._handle = json.loads(receipt.read(_HANDLE) or "[null, null]")
        self._sleep = current_shot().render_queue.sleep
        #: Failed attempts since the job last made progress, and submissions that came to nothing.
        self._failures = self._wasted = 0
        self._is_done = False

    def result(self) -> Result:
        with suppress(ValueError):
            if content := self._receipt.read(self._job.suffix):
                return self._job.decode(content)
        while True:
            with self._replicas.lease(self._key or self._pinned) as key:
                replica = self._replicas[key]
                try:
                    if self._handle is None:
                        self._submit(key)
                    self._wait(key)
                    return self._deliver(key)
                except JobLostError:
                    self._forget()
                    self._count_as_wasted(replica, "it keeps losing the job")
                    continue
                except JobFailedError as failure:
                    self._forget()
                    raise _failure(replica, str(failure)) from failure
                except AttemptError as error:
                    pause = self._recover(key, error)
            self._sleep(pause)

    def _submit(self, key: str) -> None:
        replica = self._replicas[key]
        if self._replicas.fault:
            raise self._replicas.fault
        self._job.prepare(replica)
        render_limit().spend()
        if handle := self._job.new_handle():
            self._remember(key, handle)
        try:
            self._remember(key, self._job.submit(replica, handle))
        except AttemptError as error:
            if not error.was_sent:
                render_limit().refund()
            if error.was_turned_away or not error.is_retryable:
                self._forget()
            elif handle is None:
                self._after_unclear_submission(replica, error)
            raise
        self._progress(key)

    def _after_unclear_submission(self, replica: Connection, error: AttemptError) -> None:
        """Allow another submission only if this one's job is gone with its request or server."""
        self._count_as_wasted(replica, str(error))
        if not self._job.is_synchronous:
            self._job.prepare(replica)
            raise ContractError(
                f"{replica.shown} may have taken the job, but gave no id ({error}). It is not "
                "retried automatically. Check the server, and repeat the command."
            ) from error

    def _wait(self, key: str) -> None:
        replica, start = self._replicas[key], time.monotonic()
        self._is_done = False
        while not self._job.is_done(replica, self._handle):
            self._progress(key)
            if (waited := time.monotonic() - start) > replica.timeout:
                self._discard(replica)
                raise JobFailedError(
                    f"its job was not finished within timeout={replica.timeout:g} s"
                )
            self._sleep(min(2, 0.05 + waited / 50))
        self._is_done = True

    def _deliver(self, key: str) -> Result:
        replica = self._replicas[key]
        try:
            result = self._job.decode(content := self._job.download(replica, self._handle))
        except ValueError as error:
            raise MalformedReplyError(replica.redacted(str(error))) from error
        self._receipt.write(self._job.suffix, content)
        self._replicas.has_delivered = True
        self._progress(key)
        self._discard(replica)
        self._forget()
        return result

    def _recover(self, key: str, error: AttemptError) -> float:
        """Return the seconds to pause before the next attempt, or raise if there is to be none."""
        replica, replicas = self._replicas[key], self._replicas
        self._failures += 1
        is_exhausted = self._failures > replica.retries
        if error.is_outage:
            seconds = replicas.mark_down(key, error)
            # A replica that stays silent has died, and its job with it.
            is_dead = is_exhausted and not error.status and not self._job.is_synchronous
            if replicas.any_up and not self._pinned and (self._handle is None or is_dead):
                self._forget()
                return 0
            if seconds > replicas.patience:
                raise ContractError(
                    f"{replica.shown} has not been available for {seconds:.0f} s ({error}). "
                    "Start it, and repeat the command."
                ) from error
        elif error.status in (401, 403) and not self._is_done:
            raise ContractError(f"{replica.shown} rejected the API key. {replica.key_advice}")
        elif is_exhausted or not (error.is_retryable or self._is_done):
            raise self._final_error(replica, error) from error
        pause = min(_MAX_PAUSE_SECONDS, replica.backoff * 2 ** min(self._failures - 1, 16))
        return float(max(pause, min(error.retry_after, replicas.patience)))

    def _final_error(self, replica: Connection, error: AttemptError) -> MemreelError:
        if self._handle is None:
            if not error.is_retryable and _REFUSAL.search(error.body):
                return RefusedError(f"The server refused the prompt ({error}).")
            kind = TransportError if error.is_retryable else ContractError
            return kind(f"{replica.shown} failed to render ({error}).")
        if error.status != 200:
            self._forget()
            return ContractError(
                f"{replica.shown} gives no result for its job ({error}). Repeating the command "
                "submits it again."
            )
        path = self._receipt.path
        remedy = f" To pay for another, delete {path.with_suffix(_HANDLE)}." if path else ""
        unreadable = ContractError(f"{replica.shown} sent what cannot be read ({error}).{remedy}")
        if not self._replicas.has_delivered:
            self._replicas.fault = unreadable
        return unreadable

    def _count_as_wasted(self, replica: Connection, cause: str) -> None:
        self._wasted += 1
        if self._wasted > replica.retries + 1:
            raise ContractError(f"{replica.shown} failed to render {self._wasted} times ({cause}).")

    def _progress(self, key: str) -> None:
        self._failures = 0
        self._replicas.mark_up(key)

    def _discard(self, replica: Connection) -> None:
        with suppress(AttemptError):
            self._job.discard(replica, self._handle)

    def _remember(self, key: str, handle: str) -> None:
        self._key, self._handle = key, handle
        self._receipt.write(_HANDLE, json.dumps([key, handle]).encode())

    def _forget(self) -> None:
        self._key = self._handle = None
        self._is_done = False
        self._receipt.drop(_HANDLE)


def _failure(replica: Connection, reason: str) -> MemreelError:
    reason = " ".join(replica.redacted(reason).split())
    if _REFUSAL.search(reason):
        return RefusedError(f"The server refused the prompt ({reason[:300]}).")
    return TransportError(f"{replica.shown} failed to render ({reason[:300]}).")
