"""User-facing messages, sent through the `memreel` logger. The commands print them."""

import logging
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import TypeVar

from memreel.common.secrets import redact

_log = logging.getLogger("memreel")
_Item = TypeVar("_Item")
#: A quick loop says nothing, and a slow one reports at the second interval.
_FIRST_REPORT_SECONDS, _REPORT_SECONDS = 3, 10


def warn(message: str) -> None:
    _log.warning("%s", redact(message))


def inform(message: str) -> None:
    _log.info("%s", redact(message))


def tracked(items: Collection[_Item], label: str) -> Iterator[_Item]:
    """Yield the items, and log the progress of a loop that takes long."""
    due = time.monotonic() + _FIRST_REPORT_SECONDS
    for done, item in enumerate(items):
        if time.monotonic() >= due:
            inform(f"{label}: {done:,} of {len(items):,}")
            due = time.monotonic() + _REPORT_SECONDS
        yield item


def detail(message: str) -> None:
    """Log a step of a long task. It is shown only within `verbose`."""
    _log.debug("%s", message)


@contextmanager
def verbose() -> Iterator[None]:
    previous_level = _log.level
    _log.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        _log.setLevel(previous_level)


class _CallbackHandler(logging.Handler):
    def __init__(self, callback: Callable[[str, bool], None]) -> None:
        super().__init__()
        self._callback = callback

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if record.levelno < logging.INFO:
            message = f"[{record.relativeCreated / 1000:7.1f} s] {message}"
        self._callback(message, record.levelno >= logging.WARNING)


@contextmanager
def log_to(callback: Callable[[str, bool], None]) -> Iterator[None]:
    """Send each message only to `callback`, with whether it is a warning."""
    previous = _log.handlers, _log.propagate, _log.level
    _log.handlers, _log.propagate = [_CallbackHandler(callback)], False
    _log.setLevel(logging.INFO)
    try:
        yield
    finally:
        _log.handlers, _log.propagate = previous[:2]
        _log.setLevel(previous[2])


@contextmanager
def capture_warnings() -> Iterator[list[str]]:
    warnings: list[str] = []

    def collect(message: str, is_warning: bool) -> None:
        if is_warning:
            warnings.append(message)

    with log_to(collect):
        yield warnings
