"""How the engine tells of its work. It prints nothing itself."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Listener:
    """Hears everything, and does nothing with it."""

    def note(self, message: str) -> None:
        """A line about what is happening."""

    def warn(self, message: str) -> None:
        """Something that the user should know before trusting a result."""

    @contextmanager
    def progress(
        self, total: int, label: str, unit: str = "shot", done: int = 0
    ) -> Iterator[Callable[[], None]]:
        """Yields what to call after each step."""
        yield lambda: None
