"""Several runs at once, so that the generator never waits for one run's other work.

The generator runs on the thread that made it. Each run has a thread of its own, and only one of
those works at a time, except on its own files. So no memory or generator need be thread-safe.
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
_PATIENCE_SECONDS = 20


class RenderQueue:
    """How a run shares the process. This one has it to itself."""

    def render(self, call: Callable[[], Result], shots_left: int) -> Result:
        return call()

    def call_on_main(self, call: Callable[[], object]) -> None:
        """Run a caller's own callback on the caller's thread."""
        call()

    def pause(self, seconds: float) -> None:
        with self.unlocked():
            self.sleep(seconds)

    def sleep(self, seconds: float) -> None:
        """Wait, within `unlocked`. An interruption ends it."""
        time.sleep(seconds)

    @contextmanager
    def unlocked(self) -> Iterator[None]:
        """Let other runs go on, during work that touches nothing of theirs."""
        yield


class _Stopped(BaseException):
    pass


class SharedRenderQueue(RenderQueue):
    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._inbox: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self._renders: list[tuple[int, Callable[[], Any], Future[Any]]] = []
        self._unanswered: set[Future[Any]] = set()
        self._runs: set[Future[None]] = set()
        self._stopped = threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Stop the runs. Each saves the clip that it has and releases its lock."""
        self._stopped.set()
        for answer in list(self._unanswered):
            answer.cancel()
        deadline = time.monotonic() + _PATIENCE_SECONDS
        for run in self._runs:
            with suppress(TimeoutError):
                run.exception(max(0, deadline - time.monotonic()))

    def start(self, play: Callable[[], None], on_end: Callable[[], None]) -> None:
        def in_turn() -> None:
            with self._turn:
                play()

        def end(run: Future[None]) -> None:
            self._runs.discard(run)
            run.result()
            on_end()

        self._runs.add(run := in_background(in_turn))
        run.add_done_callback(lambda ended: self._inbox.put(partial(end, ended)))

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Keep every memory and generator from working meanwhile."""
        with self._turn:
            yield

    def serve(self) -> None:
        """Do the next thing that the runs ask of this thread."""
        if not (self._renders and self._inbox.empty()):
            self._inbox.get()()
            return
        # The longest first, so that no run is left to finish by itself.
        self._renders.sort(key=lambda render: -render[0])
        _, call, answer = self._renders.pop(0)
        try:
            answer.set_result(call())
        except Exception as error:
            answer.set_exception(error)

    def render(self, call: Callable[[], Result], shots_left: int) -> Result:
        answer: Future[Result] = Future()
        self._unanswered.add(answer)
        self._inbox.put(lambda: self._renders.append((shots_left, call, answer)))
        try:
            with self.unlocked():
                if not self._stopped.is_set():
                    with suppress(CancelledError):
                        answer.exception()
        finally:
            self._unanswered.discard(answer)
        if answer.cancelled() or not answer.done():
            raise _Stopped
        return answer.result()

    def call_on_main(self, call: Callable[[], object]) -> None:
        self._inbox.put(call)
        if self._stopped.is_set():
            raise _Stopped

    def sleep(self, seconds: float) -> None:
        if self._stopped.wait(seconds):
            raise _Stopped

    @contextmanager
    def unlocked(self) -> Iterator[None]:
        self._turn.release()
        try:
            yield
        finally:
            self._turn.acquire()


PENDING = ".pending"


@dataclass(frozen=True)
class RemoteShot:
    render_queue: RenderQueue = field(default_factory=RenderQueue)
    shots_left: int = 0
    #: For what was paid for, such as a job's id. It lasts until the shot is committed.
    receipts: Path | None = None

    @contextmanager
    def under_way(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)


_current = ContextVar[RemoteShot | None]("shot", default=None)


def current_shot() -> RemoteShot:
    return _current.get() or RemoteShot()


def run_stage(stage: object, call: Callable[[], Result]) -> Result:
    """Run a remote stage beside other runs, and a local one in its turn on the main thread."""
    shot = current_shot()
    if not hooks_of(stage, GeneratorHooks).is_remote:
        return shot.render_queue.render(call, shot.shots_left)
    with shot.render_queue.unlocked():
        return call()
