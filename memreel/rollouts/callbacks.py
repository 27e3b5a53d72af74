"""How the engine tells of its progress. It prints nothing itself."""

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
    #: Of those made, how many were copied from an equal shot instead of rendered.
    reused: int = 0
    flagged: list[str] = field(default_factory=list)
    error: str | None = None
    #: What went wrong, without where the run lies and how to resume it.
    cause: str | None = None
    #: Those of a job in another process, which the user would not see otherwise.
    warnings: list[str] = field(default_factory=list)
    #: Another process was writing the run.
    busy: bool = False
    #: Spent on the shots that it made: in the generator, and in all.
    rendering_seconds: float = 0
    seconds: float = 0


class Callbacks:
    """Hears everything, and does nothing with it."""

    @contextmanager
    def progress(
        self, total: int, label: str, unit: str = "shot", done: int = 0
    ) -> Iterator[Callable[[], None]]:
        """Yield what to call after each step."""
        yield lambda: None

    def planned(self, jobs: Sequence["Job"]) -> None:
        """Hear that every check has passed, and rendering is about to start."""

    def shot_saved(self, run_folder: Path, record: "ShotRecord") -> None:
        pass

    def job_ended(self, result: JobResult, number: int, total: int) -> None:
        pass

    def elsewhere(self) -> "Callbacks":
        """Return the listener for a launcher's jobs, which is copied to them."""
        return self
