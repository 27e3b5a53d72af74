"""What the benchmarks share."""

import contextlib
import io
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from memreel.cli import main


@dataclass(frozen=True)
class Inputs:
    #: Big Buck Bunny, and the folder that holds its `gold/`.
    film: Path
    gold: Path
    scratch: Path


@dataclass(frozen=True)
class Ratio:
    work: str
    ours: float
    against: float
    at_most: float
    unit: str = "s"

    def __str__(self) -> str:
        ratio = self.ours / self.against
        verdict = "met" if ratio <= self.at_most else "MISSED"
        return (
            f"{self.work}: {self.ours:.4g} {self.unit} against {self.against:.4g} {self.unit}, "
            f"{ratio:.3f}x (target {self.at_most:g}x, {verdict})"
        )


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def in_turns(
    first: Callable[[], object], second: Callable[[], object], rounds: int
) -> tuple[float, float]:
    """Median times. Taking turns exposes both to the same noise."""
    pairs = [(seconds(first), seconds(second)) for _ in range(rounds)]
    return median(pair[0] for pair in pairs), median(pair[1] for pair in pairs)


def memreel(*words: object) -> None:
    with contextlib.redirect_stderr(said := io.StringIO()), contextlib.redirect_stdout(said):
        status = main([str(word) for word in words])
    if status:
        raise SystemExit(said.getvalue())
