"""`revisit.json`: one model's results on one suite, clip by clip."""

import os
from collections import Counter
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from stories.textfiles import read_document, validated
from testbed.files import FORMAT, check_format

RESULTS = "revisit.json"


class ClipResult(BaseModel):
    id: str
    group: str
    #: By column. None is a missing measurement.
    values: dict[str, float | None] = {}
    facts: dict[str, Any] = {}
    details: dict[str, dict[str, Any]] = {}
    #: Paths by caption, relative to this file.
    pictures: dict[str, str] = {}
    #: Why a metric is not defined for this clip, and why one could not be worked out.
    missing: dict[str, str] = {}
    failed: dict[str, str] = {}
    #: Why nothing at all could be measured.
    error: str | None = None

    @property
    def never_returns(self) -> bool:
        return 0 in map(self.values.get, ("memory_return_gate", "memory_return_gate_strict"))


class ModelResults(BaseModel):
    format: int = FORMAT
    suite: str
    model: str
    #: Of the metrics' definitions. None for files that another program wrote.
    revision: int | None = None
    #: The columns that a leaderboard shows.
    ranked: list[str]
    backbones: dict[str, dict[str, Any]] = {}
    clips: list[ClipResult]

    def numbers(self, column: str) -> dict[str, float]:
        return {c.id: v for c in self.clips if (v := c.values.get(column)) is not None}

    def reasons(self) -> list[tuple[str, str, int]]:
        """Each metric with a reason why it is missing, and the number of clips that this hits."""
        pairs = (pair for c in self.clips for pair in (*c.failed.items(), *c.missing.items()))
        return [(metric, why, clips) for (metric, why), clips in Counter(pairs).items()]


def read_results(path: Path) -> ModelResults:
    document = read_document(path)
    check_format(document, path)
    return validated(ModelResults, document, path)


def find_results(folder: Path) -> list[Path]:
    found = []
    for parent, children, files in os.walk(folder):
        found += [Path(parent) / RESULTS] * (RESULTS in files)
        children[:] = sorted(c for c in children if not c.startswith((".", "seed_", "_branches")))
    return found
