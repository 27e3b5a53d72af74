"""Analyse a study, and write its report."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from analysis.compare.analyze import analyse_counts, analyse_runs
from analysis.compare.head_to_head import HeadToHead, head_to_head
from analysis.compare.options import Options
from analysis.rates.counts import read_counts
from analysis.results import ANALYSIS, Analysis
from memreel.common.errors import MemreelError, short_list
from memreel.common.log import warn
from testbed.disk.files import hash_json
from testbed.store.find import Found, survey


def analyse(
    sources: Sequence[Path],
    given: Mapping[str, Any],
    target: Path | None = None,
    save: bool = False,
) -> tuple[Analysis, Path]:
    """Analyse studies' folders or a counts file. Return the result, and where it was written."""
    analysis, first = _analysed(sources, given), sources[0]
    if not first.is_dir():
        beside = first.with_suffix(".analysis.json")
    elif save or (not sources[1:] and _is_the_studys_question(first, given, analysis)):
        beside = first / ANALYSIS
    else:
        beside = first / f"{'joined' if sources[1:] else 'side'}.{ANALYSIS}"
    analysis.write(target or beside, inputs=sources)
    warn_of(analysis)
    return analysis, target or beside


def compare(source: Path, ours: str, theirs: str, given: Mapping[str, Any]) -> HeadToHead:
    """Compare two conditions, named in full or by their memory, and write nothing."""
    if source.is_dir() and not any(source.glob("*/*/seed_*")) and (source / ANALYSIS).is_file():
        source /= ANALYSIS
    known = _conditions_in(source)
    ours, theirs = (_condition_called(name, known) for name in (ours, theirs))
    if ours == theirs:
        raise MemreelError(f"Both are {ours}. Name two conditions.")
    analysis = _analysed([source], {**given, "conditions": [theirs, ours], "baseline": theirs})
    warn_of(analysis)
    return head_to_head(analysis, ours)


def _conditions_in(source: Path) -> list[str]:
    if source.is_dir() or not source.exists():
        return sorted({run.manifest.condition for run in survey(source).runs})
    is_frozen = source.suffix.lower() == ".json"
    return list(Analysis.read(source).conditions if is_frozen else read_counts(source))


def _condition_called(name: str, known: Sequence[str]) -> str:
    found = (
        [name] if name in known else [k for k in known if re.match(rf"{re.escape(name)}_b\d", k)]
    )
    if len(found) != 1:
        raise MemreelError(f"{name} is not one condition. Use {short_list(found or known, 12)}.")
    return found[0]


def _analysed(sources: Sequence[Path], given: Mapping[str, Any]) -> Analysis:
    for source in sources:
        if not source.exists():
            raise MemreelError(
                f"{source} does not exist. Give a rollout's out= folder or a counts CSV."
            )
    if all(source.is_dir() for source in sources):
        surveys = [survey(source) for source in sources]
        found = Found([r for s in surveys for r in s.runs], [a for s in surveys for a in s.absent])
        return analyse_runs(found, Options(**given))
    if sources[1:]:
        raise MemreelError("Only studies' folders can be joined. `memreel share` makes small ones.")
    return analyse_counts(sources[0], given)


def _is_the_studys_question(study: Path, given: Mapping[str, Any], analysis: Analysis) -> bool:
    """Return whether this analysis may replace `analysis.json` without being told to."""

    def normal(options: Mapping[str, Any]) -> str:
        return hash_json(asdict(Options(**options)))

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
