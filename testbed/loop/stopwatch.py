"""The seconds that each stage of a shot takes."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

_charged = ContextVar("charged", default=0.0)


def charge(seconds: float) -> None:
    """Add work that a cache saved to the stage being timed, so that equal work costs the same."""
    _charged.set(_charged.get() + seconds)


def _now() -> float:
    return time.perf_counter() + _charged.get()


@dataclass
class Stopwatch:
    seconds: dict[str, float] = field(default_factory=dict)

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start = _now()
        yield
        self.seconds[stage] = round(self.seconds.get(stage, 0) + _now() - start, 4)
