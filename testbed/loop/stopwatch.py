"""Per-stage timings of a shot."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

_clock_offset = ContextVar("charged", default=0.0)


def charge(seconds: float) -> None:
    """Add time that a cache saved, or subtract a wait, so that equal work is timed equally."""
    _clock_offset.set(_clock_offset.get() + seconds)


def now() -> float:
    """Return the time on this thread's clock, including `charge` adjustments."""
    return time.perf_counter() + _clock_offset.get()


@dataclass
class Stopwatch:
    seconds: dict[str, float] = field(default_factory=dict)

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start = now()
        yield
        self.seconds[stage] = round(self.seconds.get(stage, 0) + now() - start, 4)
