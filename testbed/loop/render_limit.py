"""`max_renders`: the cap on the requests to render that one command sends."""

import threading

from memreel.common.command import command_cache
from memreel.common.errors import RenderLimitError


class RenderLimit:
    def __init__(self) -> None:
        self.maximum: int | None = None
        self._sent, self._was_hit, self._lock = 0, False, threading.Lock()

    def spend(self) -> None:
        """Count a request that is about to be sent, or raise."""
        with self._lock:
            if self.maximum is not None and self._sent >= self.maximum:
                self._was_hit = True
                self.raise_if_hit()
            self._sent += 1

    def refund(self) -> None:
        """Take back a request that reached no server."""
        with self._lock:
            self._sent -= 1

    def raise_if_hit(self) -> None:
        if self._was_hit:
            raise RenderLimitError(
                f"Stopped at max_renders={self.maximum}. The same command goes on from here, "
                "and may send as many again."
            )


@command_cache
def render_limit() -> RenderLimit:
    return RenderLimit()
