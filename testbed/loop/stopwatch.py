"""The seconds that each stage of a shot takes."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

_charged = ContextVar("charged", default=0.0)


def charge(seconds: float) -> None:
    """Add work that a cache saved, or take off a wait, so that equal work is timed the same."""
    _charged.set(_charged.get() + seconds)


def now() -> float:
    """Return the time on this thread's clock, with what was charged."""
    return time.perf_counter() + _charged.get()


@dataclass
class Stopwatch:
    seconds: dict[str, float] = field(default_factory=dict)

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start = now()
        yield
        self.seconds[stage] = round(self.seconds.get(stage, 0) + now() - start, 4)
