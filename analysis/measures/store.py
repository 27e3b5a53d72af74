"""Measure files: `measures/<name>.jsonl` in each run, with one entry per shot."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Protocol

from analysis.journal import Journal
from stories.errors import MemreelError
from testbed import Run
from testbed.files import json_digest
from testbed.lock import FolderLock
from testbed.run import is_intact

Values = dict[str, Any]


class Measure(Protocol):
    def measure(self, run: Run, shot: int) -> Values:
        """JSON about one shot. It may look back at earlier ones."""


def _path(run: Run, name: str) -> Path:
    return run.folder / "measures" / f"{name}.jsonl"


def _inputs(run: Run) -> list[str]:
    """For each shot, a digest of the gold and of every file up to it."""
    digests = [run.story.gold_hash or ""]
    for record in run.records:
        digests.append(json_digest([digests[-1], record.sha256])[:16])
    return digests[1:]


def _current(run: Run, journal: Journal) -> dict[int, Values]:
    if not journal.entries:
        return {}
    shot_of = {digest: shot for shot, digest in enumerate(_inputs(run))}
    return {
        shot_of[e["inputs"]]: e["values"] for e in journal.entries if e.get("inputs") in shot_of
    }


def measured(run: Run, name: str) -> dict[int, Values]:
    return _current(run, Journal(_path(run, name)))


def measured_with(run: Run, name: str) -> tuple[Any, dict[int, Values]]:
    """The settings that a measure was taken with, and its values by shot."""
    journal = Journal(_path(run, name))
    return journal.header.get("settings"), _current(run, journal)


def take_measure(
    run: Run, name: str, measure: Measure, settings: Mapping[str, Any], on_shot: Callable[[], None]
) -> None:
    """Measure the shots that lack it. With other settings than before, that is all of them."""
    path, header = _path(run, name), {"name": name, "settings": settings}
    with FolderLock(path.parent, f".{name}.lock"):
        journal = Journal(path)
        if journal.header.get("settings") != settings:
            journal.rewrite(header, [])
        done = _current(run, journal)
        for shot, inputs in enumerate(_inputs(run)):
            if shot not in done:
                if not is_intact(run.folder, run.records[shot]):
                    raise MemreelError(f"{run}, shot {shot} is damaged. Repeat the rollout.")
                values = measure.measure(run, shot)
                journal.append(header, {"shot": shot, "inputs": inputs, "values": values})
            on_shot()
