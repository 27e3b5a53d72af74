"""The `siglip` judge's default thresholds, which hold only for the cut-out simulator's pictures."""

from collections.abc import Mapping, Sequence
from typing import Any

from testbed import Run

SIMULATOR_THRESHOLDS = {"threshold": 0.087, "place_threshold": 0.037}


def misapplied_thresholds(judge: Mapping[str, Any], runs: Sequence[Run]) -> list[str]:
    """Return the judge's settings that would apply a simulator threshold to other pictures."""
    if not str(judge.get("_target_")).endswith(".SiglipJudge"):
        return []
    used = {
        "place_threshold" if entity.kind == "location" else "threshold"
        for run in runs
        if run.story.gold and not _is_cutout(run)
        for entity in run.story.gold.entities.values()
    }
    return [k for k, v in SIMULATOR_THRESHOLDS.items() if k in used and judge.get(k, v) == v]


def _is_cutout(run: Run) -> bool:
    is_painted = all("cutout" in r.report or r.is_refused or r.continues_from for r in run.records)
    return is_painted and run.manifest.declared.keeps_keyframe
