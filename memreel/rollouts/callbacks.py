"""Progress callbacks. The engine prints nothing itself."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from memreel.rollouts.plan import Job
    from testbed.store.records import ShotRecord


@dataclass
class JobResult:
    job: str
    made: int = 0
    kept: int = 0
    #: Of those made, how many were copied from the render cache.
    reused: int = 0
    flagged: list[str] = field(default_factory=list)
    error: str | None = None
    #: The error, without the run's path and the advice on resuming.
    cause: str | None = None
    #: Warnings from a job in another process, which the user would not see otherwise.
    warnings: list[str] = field(default_factory=list)
    #: Another process was writing the run.
    busy: bool = False
    #: Time spent on the new shots: in the generator, and in total.
    rendering_seconds: float = 0
    seconds: float = 0


class Callbacks:
    """The base class, whose callbacks do nothing."""

    @contextmanager
    def progress(
        self, total: int, label: str, unit: str = "shot", done: int = 0
    ) -> Iterator[Callable[[], None]]:
        """Yield a function to call after each step."""
        yield lambda: None

    def planned(self, jobs: Sequence["Job"]) -> None:
        """Called once every check has passed, just before rendering starts."""

    def shot_saved(self, run_folder: Path, record: "ShotRecord") -> None:
        pass

    def job_ended(self, result: JobResult, number: int, total: int) -> None:
        pass

    def elsewhere(self) -> "Callbacks":
        """Return the callbacks to copy to a launcher's jobs."""
        return self
