"""A render queue that overlaps runs, so the generator does not idle during their other work.

The generator runs on the thread that built it. Each run has its own thread, and a lock lets only
one of them work at a time, except on its own files. So no memory or generator need be thread-safe.
Remote stages skip the queue, and wait for their server with the lock released.
"""

import queue
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from testbed.background import in_background
from testbed.contracts import GeneratorHooks, hooks_of

Result = TypeVar("Result")
_SHUTDOWN_TIMEOUT_SECONDS = 20
PENDING = ".pending"
_current_shot = ContextVar["RemoteShotContext | None"]("shot", default=None)


class RenderQueue:
    """The queue of a run that has the process to itself: every call runs inline."""

    def render(self, call: Callable[[], Result], shots_left: int) -> Result:
        return call()

    def call_on_main(self, call: Callable[[], object]) -> None:
        """Run a user's callback on the main thread."""
        call()

    def pause(self, seconds: float) -> None:
        with self.unlocked():
            self.sleep(seconds)

    def sleep(self, seconds: float) -> None:
        """Sleep until the time is up or the queue stops. Call it within `unlocked`."""
        time.sleep(seconds)

    @contextmanager
    def unlocked(self) -> Iterator[None]:
        """Release the lock during work that touches no shared state."""
        yield


class SharedRenderQueue(RenderQueue):
    """Serves the render requests of several run threads on the main thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._inbox: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self._renders: list[tuple[int, Callable[[], Any], Future[Any]]] = []
        self._pending_futures: set[Future[Any]] = set()
        self._runs: set[Future[None]] = set()
        self._stopped = threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Stop the runs. Each saves the clip that it has and releases its lock."""
        self._stopped.set()
        for future in list(self._pending_futures):
            future.cancel()
        deadline = time.monotonic() + _SHUTDOWN_TIMEOUT_SECONDS
        for run in self._runs:
            with suppress(TimeoutError):
                run.exception(max(0, deadline - time.monotonic()))

    def start(self, play: Callable[[], None], on_end: Callable[[], None]) -> None:
        def play_locked() -> None:
            with self._lock:
                play()

        def end(run: Future[None]) -> None:
            self._runs.discard(run)
            run.result()
            on_end()

        self._runs.add(run := in_background(play_locked))
        run.add_done_callback(lambda finished: self._inbox.put(partial(end, finished)))

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Hold the lock, so that no memory or generator runs."""
        with self._lock:
            yield

    def serve(self) -> None:
        """Handle one callback or render request from the run threads."""
        if not (self._renders and self._inbox.empty()):
            self._inbox.get()()
            return
        # Most shots left first, so that no run is left to finish alone.
        self._renders.sort(key=lambda render: -render[0])
        _, call, future = self._renders.pop(0)
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    def render(self, call: Callable[[], Result], shots_left: int) -> Result:
        future: Future[Result] = Future()
        self._pending_futures.add(future)
        self._inbox.put(lambda: self._renders.append((shots_left, call, future)))
        try:
            with self.unlocked():
                if not self._stopped.is_set():
                    with suppress(CancelledError):
                        future.exception()
        finally:
            self._pending_futures.discard(future)
        if future.cancelled() or not future.done():
            raise _Stopped
        return future.result()

    def call_on_main(self, call: Callable[[], object]) -> None:
        self._inbox.put(call)
        if self._stopped.is_set():
            raise _Stopped

    def sleep(self, seconds: float) -> None:
        if self._stopped.wait(seconds):
            raise _Stopped

    @contextmanager
    def unlocked(self) -> Iterator[None]:
        self._lock.release()
        try:
            yield
        finally:
            self._lock.acquire()


class _Stopped(BaseException):
    pass


@dataclass(frozen=True)
class RemoteShotContext:
    render_queue: RenderQueue = field(default_factory=RenderQueue)
    shots_left: int = 0
    #: A folder that tracks paid requests, such as job ids, until the shot is committed.
    receipts: Path | None = None

    @contextmanager
    def activate(self) -> Iterator[None]:
        token = _current_shot.set(self)
        try:
            yield
        finally:
            _current_shot.reset(token)


def current_shot() -> RemoteShotContext:
    return _current_shot.get() or RemoteShotContext()


def run_stage(stage: object, call: Callable[[], Result]) -> Result:
    """Run a remote stage concurrently with other runs; queue a local one on the main thread."""
    shot = current_shot()
    if not hooks_of(stage, GeneratorHooks).is_remote:
        return shot.render_queue.render(call, shot.shots_left)
    with shot.render_queue.unlocked():
        return call()
