"""Shots that wait for a server, so that many can be under way at once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from testbed.contracts import GeneratorHooks, hooks_of
from testbed.loop.render_queue import RenderQueue

Result = TypeVar("Result")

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
