"""Analyse a study, and write its report."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from analysis.comparison.analysing import analyse_counts, analyse_runs
from analysis.comparison.options import Options
from analysis.results import ANALYSIS, Analysis
from stories.errors import MemreelError, short_list
from stories.notices import warn
from testbed.disk.files import json_digest
from testbed.store.finding import Found, survey


def analyse(
    sources: Sequence[Path],
    given: Mapping[str, Any],
    target: Path | None = None,
    save: bool = False,
) -> tuple[Analysis, Path]:
    """Of studies' folders, or of a counts file. Returns the analysis, and where it was written."""
    for source in sources:
        if not source.exists():
            raise MemreelError(
                f"{source} does not exist. Give a rollout's out= folder or a counts CSV."
            )
    first, *others = sources
    if all(source.is_dir() for source in sources):
        surveys = [survey(source) for source in sources]
        found = Found([r for s in surveys for r in s.runs], [a for s in surveys for a in s.absent])
        analysis = analyse_runs(found, Options(**given))
        is_the_result = save or (not others and _is_the_studys_question(first, given, analysis))
        side = "joined" if others else "side"
        beside = first / (ANALYSIS if is_the_result else f"{side}.{ANALYSIS}")
    elif others:
        raise MemreelError("Only studies' folders can be joined. `memreel share` makes small ones.")
    else:
        analysis, beside = analyse_counts(first, given), first.with_suffix(".analysis.json")
    analysis.write(target or beside, inputs=sources)
    warn_of(analysis)
    return analysis, target or beside


def _is_the_studys_question(study: Path, given: Mapping[str, Any], analysis: Analysis) -> bool:
    """A plain one, the one that the study answered last, or its first that leaves nothing out."""

    def normal(options: Mapping[str, Any]) -> str:
        return json_digest(asdict(Options(**options)))

    if normal(given) == normal({}):
        return True
    with suppress(MemreelError, TypeError):
        saved = Analysis.read(study / ANALYSIS)
        return normal(saved.options | {"protocol": saved.protocol}) == normal(analysis.options)
    return not (given.get("conditions") or (study / ANALYSIS).exists())


def warn_of(analysis: Analysis) -> None:
    for warning in analysis.warnings:
        warn(warning)
    if analysis.left_out:
        warn(f"left out: {short_list(analysis.left_out, 10)}.")
