"""`revisit.json`: one model's results on one suite, clip by clip."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from analysis.revisit.find_files import files_below
from memreel.common.user_files import validated
from testbed.disk.files import FORMAT, read_json
from testbed.store.run import REVISIT

RESULTS = "revisit.json"
_REVISIT_COLUMN = re.compile(r"(scene_)?memory_(?!return_gate)")


class ClipResult(BaseModel):
    id: str
    group: str
    #: By column. None is a missing measurement.
    values: dict[str, float | None] = {}
    facts: dict[str, Any] = {}
    details: dict[str, dict[str, Any]] = {}
    #: Paths by caption, relative to this file.
    pictures: dict[str, str] = {}
    #: By metric: why it does not apply to this clip (`missing`), or why it raised (`failed`).
    missing: dict[str, str] = {}
    failed: dict[str, str] = {}
    #: Why nothing at all could be measured.
    error: str | None = None

    @property
    def never_returns(self) -> bool:
        gates = map(self.values.get, ("memory_return_gate", "memory_return_gate_strict"))
        return 0 in gates or self.facts.get("pair_source") == "nearest_pose_fallback"

    def without_false_revisit(self) -> "ClipResult":
        """Drop the revisit scores if the camera never left, since it would score best."""
        if not self.never_returns:
            return self
        cleared = dict.fromkeys(filter(_REVISIT_COLUMN.match, self.values))
        missing = self.missing | {"revisit scores": "The camera does not leave and return."}
        return self.model_copy(update={"values": self.values | cleared, "missing": missing})

    @property
    def notes(self) -> list[str]:
        """Caveats about the scores."""
        return [part["note"] for part in (self.facts, *self.details.values()) if "note" in part]


class ModelResults(BaseModel):
    format: int = FORMAT
    suite: str
    model: str
    #: The revision of the metric definitions. None for files that another program wrote.
    revision: int | None = None
    #: The columns that a leaderboard shows.
    ranked: list[str]
    backbones: dict[str, dict[str, Any]] = {}
    clips: list[ClipResult]

    def numbers(self, column: str) -> dict[str, float]:
        values = ((clip.id, clip.values.get(column)) for clip in self.clips)
        return {name: v for name, v in values if v is not None and math.isfinite(v)}

    def without_false_revisits(self) -> "ModelResults":
        return self.model_copy(update={"clips": [c.without_false_revisit() for c in self.clips]})


def missing_reasons(clips: Iterable[ClipResult]) -> list[tuple[str, str, list[str]]]:
    """Return (metric, reason, clip ids) for each reason that a metric is missing."""
    clip_ids = defaultdict(list)
    for clip in clips:
        for pair in (*clip.failed.items(), *clip.missing.items()):
            clip_ids[pair].append(clip.id)
    return [(metric, reason, ids) for (metric, reason), ids in clip_ids.items()]


def read_results(path: Path) -> ModelResults:
    document = read_json(path)
    return validated(ModelResults, document, path)


def find_results(folder: Path) -> list[Path]:
    paths = files_below(
        folder, lambda child: child.name.startswith(("seed_", "_branches", REVISIT))
    )
    return [path for path in paths if path.name == RESULTS]
