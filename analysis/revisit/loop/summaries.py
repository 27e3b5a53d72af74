"""Write summary files in WorldAtlas's formats."""

from pathlib import Path
from statistics import fmean
from typing import Any

from analysis.revisit.results import ModelResults
from memreel.common.sheets import format_csv
from testbed.disk.files import FORMAT, json_text
from testbed.disk.outputs import publish

OFFICIAL = (
    "memory_scene_f1",
    "memory_revisit_fidelity",
    "memory_geometric_closure",
    "memory_rendering_recovery",
)
_OLDER = ("scene_memory_f1", "memory_revisit_consistency")
_SUITE = "memory_loop"


def write_summaries(results: ModelResults, folder: Path) -> None:
    numbers = {column: results.numbers(column) for column in results.ranked}
    means = {c: round(fmean(scores.values()), 4) for c, scores in numbers.items() if scores}
    official = {column: mean for column, mean in means.items() if column in OFFICIAL}
    older = {column: mean for column, mean in means.items() if column.startswith(_OLDER)}
    others = {c: mean for c, mean in means.items() if c not in official and c not in older}
    dimension = {"long_sequence": round(fmean(official.values()), 4)} if official else {}
    documents: dict[str, dict[str, Any]] = {
        "per_metric_summary": {_SUITE: official},
        "diagnostic_metric_summary": {_SUITE: others, "experimental": older},
        "per_dimension_summary": {_SUITE: dimension},
        "not_applicable_summary": {clip.id: clip.missing for clip in results.clips},
        "metric_failures": {c.id: {"all": c.error} if c.error else c.failed for c in results.clips},
        "coverage": {
            "format": FORMAT,
            "expected_count": len(results.clips),
            "numeric_count": {column: len(scores) for column, scores in numbers.items()},
            "long_sequence_averages": list(official),
        },
    }
    outputs = {
        folder / f"{name}.json": json_text({key: part for key, part in document.items() if part})
        for name, document in documents.items()
    }
    header = ["video", "pair_source", *results.ranked, "error"]
    rows = [
        [clip.id, clip.facts.get("pair_source"), *map(clip.values.get, results.ranked), clip.error]
        for clip in results.clips
    ]
    publish(outputs | {folder / "per_video.csv": format_csv([header, *rows])})
