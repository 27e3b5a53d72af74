"""How the engine tells of its progress. It prints nothing itself."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from memreel.engine.jobs import Outcome
    from memreel.engine.planning import Job
    from testbed.records import ShotRecord


class Listener:
    """Hears everything, and does nothing with it."""

    @contextmanager
    def progress(
        self, total: int, label: str, unit: str = "shot", done: int = 0
    ) -> Iterator[Callable[[], None]]:
        """Yields what to call after each step."""
        yield lambda: None

    def planned(self, jobs: Sequence["Job"]) -> None:
        """Every check has passed, and rendering is about to start."""

    def shot_saved(self, run_folder: Path, record: "ShotRecord") -> None:
        pass

    def job_ended(self, outcome: "Outcome", number: int, total: int) -> None:
        pass

    def elsewhere(self) -> "Listener":
        """The one for a launcher's jobs, which is copied to them."""
        return self
