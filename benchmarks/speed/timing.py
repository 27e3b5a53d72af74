"""Timing helpers for the benchmarks."""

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
    measured: float
    baseline: float
    target: float
    unit: str = "s"

    def __str__(self) -> str:
        ratio = self.measured / self.baseline
        verdict = "met" if ratio <= self.target else "MISSED"
        return (
            f"{self.work}: {self.measured:.4g} {self.unit} "
            f"against {self.baseline:.4g} {self.unit}, "
            f"{ratio:.3f}x (target {self.target:g}x, {verdict})"
        )


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def time_interleaved(
    first: Callable[[], object], second: Callable[[], object], rounds: int
) -> tuple[float, float]:
    """Return both median times. Alternating the calls exposes both to the same noise."""
    pairs = [(seconds(first), seconds(second)) for _ in range(rounds)]
    return median(pair[0] for pair in pairs), median(pair[1] for pair in pairs)


def memreel(*arguments: object) -> None:
    with contextlib.redirect_stderr(output := io.StringIO()), contextlib.redirect_stdout(output):
        status = main([str(word) for word in arguments])
    if status:
        raise SystemExit(output.getvalue())
