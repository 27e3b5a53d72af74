"""Analyse a study, and write its report."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from analysis.analysing import analyse_counts, analyse_runs
from analysis.options import Options
from analysis.results import ANALYSIS, Analysis
from stories.errors import MemreelError, some
from stories.notices import warn
from testbed.finding import Found, survey


def analyse(
    sources: Sequence[Path], given: Mapping[str, Any], target: Path | None = None
) -> tuple[Analysis, Path]:
    """Of studies' folders, or of a counts file. Returns the analysis, and where it was written."""
    for source in (source for source in sources if not source.exists()):
        raise MemreelError(
            f"{source} does not exist. Give a rollout's out= folder or a counts CSV."
        )
    first, *others = sources
    if all(source.is_dir() for source in sources):
        surveys = [survey(source) for source in sources]
        found = Found([r for s in surveys for r in s.runs], [a for s in surveys for a in s.absent])
        analysis = analyse_runs(found, Options(**given))
        beside = first / (f"joined.{ANALYSIS}" if others else ANALYSIS)
    elif others:
        raise MemreelError("Only studies' folders can be joined. `memreel share` makes small ones.")
    else:
        analysis, beside = analyse_counts(first, given), first.with_suffix(".analysis.json")
    analysis.write(target or beside, inputs=sources)
    warn_of(analysis)
    return analysis, target or beside


def warn_of(analysis: Analysis) -> None:
    for warning in analysis.warnings:
        warn(warning)
    if analysis.left_out:
        warn(f"left out: {some(analysis.left_out, 10)}.")
