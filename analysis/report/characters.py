"""What the report shows of each character and prop: its crops across the shots."""

from collections.abc import Mapping
from typing import Any

from analysis.measure_files import measured
from analysis.measures.appearances import MEASURE, MIN_CROPS, appearances, has_drafted_cast
from testbed import Run


def character_strips(runs: Mapping[str, Run]) -> dict[str, Any] | None:
    """Return a strip for each entity, look and condition of one story, or None if unmeasured."""
    strips: dict[tuple[bool, str, str, str, str], dict[str, Any]] = {}
    without_crops = []
    for condition, run in runs.items():
        is_drafted = has_drafted_cast(run)
        for a in appearances(run):
            title = {"name": a.name, "look": a.look, "condition": condition, "drafted": is_drafted}
            key = a.kind != "character", a.name, a.entity, a.look, condition
            fields = ("shot", "thumbnail", "similarity", "text_match", "outlier")
            crops = strips.setdefault(key, title | {"crops": []})["crops"]
            crops.append({field: getattr(a, field) for field in fields})
        values = (entry["values"] for entry in measured(run, MEASURE)[1].values())
        if any(isinstance(v, dict) and "units" in v and "appearances" not in v for v in values):
            without_crops.append(condition)
    if not (strips or without_crops):
        return None
    ordered = [strips[key] for key in sorted(strips, key=lambda key: key[:3])]
    return {"strips": ordered, "without_crops": without_crops, "min_crops": MIN_CROPS}
