"""Run calls that may hang on daemon threads, which unlike a thread pool never block exit."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

Result = TypeVar("Result")
#: Initializers for each new thread, by name, since some settings are thread-local.
thread_setup: dict[str, Callable[[], object]] = {}


def in_background(call: Callable[[], Result]) -> Future[Result]:
    future: Future[Result] = Future()

    def run() -> None:
        try:
            for set_up in [*thread_setup.values()]:
                set_up()
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
