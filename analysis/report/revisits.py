"""The report's revisit sections: a leaderboard, then each clip's first view beside its revisit."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from analysis.revisit.leaderboard import SUITE_TITLES, leaderboard, leaderboard_tables
from analysis.revisit.memobench.columns import REAPPEARED, split
from analysis.revisit.results import ClipResult, ModelResults, missing_reasons, read_results
from memreel.common.errors import MemreelError


def revisit_sections(
    paths: Sequence[Path], site: Path, baseline: str | None
) -> list[dict[str, Any]]:
    """Build one section per suite, since suites are never mixed."""
    by_folder = {path.parent: read_results(path).without_false_revisits() for path in paths}
    suites = (
        {directory: r for directory, r in by_folder.items() if r.suite == name}
        for name in SUITE_TITLES
    )
    return [_section(models, site, baseline) for models in suites if models]


def _section(
    models: Mapping[Path, ModelResults], site: Path, baseline: str | None
) -> dict[str, Any]:
    clips: dict[str, list[dict[str, Any]]] = {}
    for folder, results in models.items():
        directory = Path(os.path.relpath(folder, site))
        for clip in results.clips:
            clips.setdefault(clip.id, []).append(_card(results, clip, directory))
    baseline = baseline if baseline in {results.model for results in models.values()} else None
    try:
        tables, problem = leaderboard_tables(leaderboard(list(models.values()), baseline)), None
    except MemreelError as error:
        tables, problem = {}, str(error)
    reasons = {
        (metric, why) for r in models.values() for metric, why, _ in missing_reasons(r.clips)
    }
    return {
        "title": SUITE_TITLES[next(iter(models.values())).suite],
        "tables": tables,
        "problem": problem,
        "reasons": sorted(reasons),
        "clips": clips,
    }


def _card(results: ModelResults, clip: ClipResult, directory: Path) -> dict[str, Any]:
    values = {column: value for column, value in clip.values.items() if value is not None}
    reappeared = {column: v for column, v in values.items() if split(column)[0] in REAPPEARED}
    rest = {c: values[c] for c in results.ranked if c in values and c not in reappeared}
    return {
        "model": results.model,
        "warning": clip.error
        or ("The camera does not leave and return." if clip.never_returns else None),
        "notes": clip.notes,
        "pictures": {
            caption: quote((directory / p).as_posix()) for caption, p in clip.pictures.items()
        },
        "scores": {"After it reappears": reappeared, "Whole clip": rest},
    }
