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
from testbed.store.find import RunInventory, survey


def analyse(
    sources: Sequence[Path],
    overrides: Mapping[str, Any],
    target: Path | None = None,
    save: bool = False,
) -> tuple[Analysis, Path]:
    """Analyse studies' folders or a counts file. Return the result, and where it was written."""
    analysis, first = _run_analysis(sources, overrides), sources[0]
    if not first.is_dir():
        default_path = first.with_suffix(".analysis.json")
    elif save or (not sources[1:] and _is_main_analysis(first, overrides, analysis)):
        default_path = first / ANALYSIS
    else:
        default_path = first / f"{'joined' if sources[1:] else 'side'}.{ANALYSIS}"
    analysis.write(target or default_path, inputs=sources)
    log_warnings(analysis)
    return analysis, target or default_path


def compare(
    source: Path, condition: str, baseline: str, overrides: Mapping[str, Any]
) -> HeadToHead:
    """Compare two conditions, named in full or by their memory, and write nothing."""
    if source.is_dir() and not any(source.glob("*/*/seed_*")) and (source / ANALYSIS).is_file():
        source /= ANALYSIS
    conditions = _list_conditions(source)
    condition, baseline = (_resolve_condition(name, conditions) for name in (condition, baseline))
    if condition == baseline:
        raise MemreelError(f"Both are {condition}. Name two conditions.")
    analysis = _run_analysis(
        [source], {**overrides, "conditions": [baseline, condition], "baseline": baseline}
    )
    log_warnings(analysis)
    return head_to_head(analysis, condition)


def _list_conditions(source: Path) -> list[str]:
    if source.is_dir() or not source.exists():
        return sorted({run.manifest.condition for run in survey(source).runs})
    is_frozen = source.suffix.lower() == ".json"
    return list(Analysis.read(source).conditions if is_frozen else read_counts(source))


def _resolve_condition(name: str, conditions: Sequence[str]) -> str:
    matches = (
        [name]
        if name in conditions
        else [k for k in conditions if re.match(rf"{re.escape(name)}_b\d", k)]
    )
    if len(matches) != 1:
        raise MemreelError(
            f"{name} is not one condition. Use {short_list(matches or conditions, 12)}."
        )
    return matches[0]


def _run_analysis(sources: Sequence[Path], overrides: Mapping[str, Any]) -> Analysis:
    for source in sources:
        if not source.exists():
            raise MemreelError(
                f"{source} does not exist. Give a rollout's out= folder or a counts CSV."
            )
    if all(source.is_dir() for source in sources):
        surveys = [survey(source) for source in sources]
        merged = RunInventory(
            [r for s in surveys for r in s.runs], [a for s in surveys for a in s.absent]
        )
        return analyse_runs(merged, Options(**overrides))
    if sources[1:]:
        raise MemreelError("Only studies' folders can be joined. `memreel share` makes small ones.")
    return analyse_counts(sources[0], overrides)


def _is_main_analysis(study: Path, overrides: Mapping[str, Any], analysis: Analysis) -> bool:
    """Return whether this analysis may replace `analysis.json` without being told to."""

    def hash_options(options: Mapping[str, Any]) -> str:
        return hash_json(asdict(Options(**options)))

    if hash_options(overrides) == hash_options({}):
        return True
    with suppress(MemreelError, TypeError):
        saved = Analysis.read(study / ANALYSIS)
        return hash_options(saved.options | {"protocol": saved.protocol}) == hash_options(
            analysis.options
        )
    return not (overrides.get("conditions") or (study / ANALYSIS).exists())


def log_warnings(analysis: Analysis) -> None:
    for warning in analysis.warnings:
        warn(warning)
    if analysis.left_out:
        warn(f"left out: {short_list(analysis.left_out, 10)}.")
