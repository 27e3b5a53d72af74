"""Analyse a study, and write its report."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from analysis.analysing import analyse_counts, analyse_runs
from analysis.causes.shares import ATTRIBUTION
from analysis.judges.verdicts import choose_judge, judge_labels
from analysis.options import Options
from analysis.report.site import write_report
from analysis.results import ANALYSIS, Analysis
from analysis.revisit.results import find_results
from stories.errors import MemreelError, some
from stories.notices import warn
from stories.textfiles import read_document
from testbed.containment import check_inside
from testbed.files import check_format
from testbed.finding import Found, NoRunsError, survey, warn_of_missing_clips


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
    _warn_of(analysis)
    return analysis, target or beside


def report(folder: Path, given: Mapping[str, Any], site: Path | None = None) -> Path:
    """Options that are not given are those of the last analysis. Returns the page."""
    if site is None:
        check_inside(folder, site := folder / "report")
    revisits = find_results(folder)
    try:
        found = survey(folder)
    except NoRunsError:
        if not revisits:
            raise
        return write_report(Found(), None, "", site, revisits=revisits)
    runs, options = found.runs, Options(**{**_saved(folder / ANALYSIS).get("options", {}), **given})
    label = choose_judge(runs, options.judge) if judge_labels(runs) or "judge" in given else None
    warn_of_missing_clips(runs)
    # Worked out afresh, so that the table can never be older than the shots below it.
    analysis: Analysis | str
    try:
        _warn_of(analysis := analyse_runs(found, options))
        runs = [
            run
            for run in runs
            if run.manifest.condition in analysis.conditions or not options.conditions
        ]
    except MemreelError as error:
        analysis = str(error) + f" Absent: {some(found.absent)}." * bool(found.absent)
        warn(f"the report has shots but no results. {analysis}")
    second = options.second_judge or _saved(folder / ATTRIBUTION).get("second_judge")
    second = choose_judge(runs, second, "--second-judge") if second else None
    return write_report(Found(runs, found.absent), label, analysis, site, second, revisits)


def _warn_of(analysis: Analysis) -> None:
    for warning in analysis.warnings:
        warn(warning)
    if analysis.left_out:
        warn(f"left out: {some(analysis.left_out, 10)}.")


def _saved(path: Path) -> dict[str, Any]:
    document = None
    with suppress(MemreelError):
        document = read_document(path)
    if document is not None:
        check_format(document, path)
    return dict(document or {})
