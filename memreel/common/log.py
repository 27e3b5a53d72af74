"""What the user should know, told through the `memreel` logger. The commands print it."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from memreel.common.secrets import redact

_log = logging.getLogger("memreel")


def warn(message: str) -> None:
    _log.warning("%s", redact(message))


def inform(message: str) -> None:
    _log.info("%s", redact(message))


def detail(message: str) -> None:
    """Report a step of long work. It is told only within `verbose`."""
    _log.debug("%s", message)


@contextmanager
def verbose() -> Iterator[None]:
    before = _log.level
    _log.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        _log.setLevel(before)


class _Relay(logging.Handler):
    def __init__(self, hear: Callable[[str, bool], None]) -> None:
        super().__init__()
        self._hear = hear

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if record.levelno < logging.INFO:
            message = f"[{record.relativeCreated / 1000:7.1f} s] {message}"
        self._hear(message, record.levelno >= logging.WARNING)


@contextmanager
def log_to(hear: Callable[[str, bool], None]) -> Iterator[None]:
    """Send each message to `hear` alone, with whether it is a warning."""
    before = _log.handlers, _log.propagate, _log.level
    _log.handlers, _log.propagate = [_Relay(hear)], False
    _log.setLevel(logging.INFO)
    try:
        yield
    finally:
        _log.handlers, _log.propagate = before[:2]
        _log.setLevel(before[2])


@contextmanager
def capture_warnings() -> Iterator[list[str]]:
    kept: list[str] = []
    with log_to(lambda message, is_warning: kept.extend([message] if is_warning else [])):
        yield kept
