"""Measure files: `measures/<name>.jsonl` in each run, with one entry per shot."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from analysis.journal import Entry, Journal
from analysis.measures.base import Measure, numbers_in
from stories.errors import MemreelError
from testbed import Run
from testbed.files import json_digest
from testbed.identity import Identity
from testbed.lock import FolderLock
from testbed.run import is_intact
from testbed.shot_files import as_json


@dataclass(frozen=True)
class Measuring:
    name: str
    #: Or any object with its `measure` method.
    measure: Measure
    identity: Identity

    def take(self, run: Run, on_shot: Callable[[], None]) -> None:
        """Measure the shots that lack it. With other settings than before, that is all of them."""
        path = _path(run, self.name)
        header: Entry = {"name": self.name, "settings": self.identity.essentials()}
        if isinstance(self.measure, Measure) and self.measure.metrics:
            header["metrics"] = [asdict(metric) for metric in self.measure.metrics]
        with FolderLock(path.parent, f".{self.name}.lock"):
            journal = Journal(path)
            before = journal.header.get("settings", {})
            if before != header["settings"]:
                is_same = not self.identity.differences(Identity(before))
                journal.rewrite(header, journal.entries if is_same else [])
            done = _current(run, journal)
            for shot, inputs in enumerate(_inputs(run)):
                if shot not in done:
                    journal.append(header, {"shot": shot, "inputs": inputs, **self._of(run, shot)})
                on_shot()

    def _of(self, run: Run, shot: int) -> Entry:
        if not is_intact(run.folder, run.records[shot]):
            raise MemreelError(f"{run}, shot {shot} is damaged. Repeat the rollout.")
        values = as_json(self.measure.measure(run, shot), f"The result of measure {self.name}")
        counts = self.measure.counts(values) if isinstance(self.measure, Measure) else None
        return {
            "values": values,
            "counts": as_json(numbers_in(values) if counts is None else counts, "A count"),
        }


def _path(run: Run, name: str) -> Path:
    return run.folder / "measures" / f"{name}.jsonl"


def _inputs(run: Run) -> list[str]:
    """For each shot, a digest of the gold and of every file up to it."""
    digests = [run.story.gold_hash or ""]
    for record in run.records:
        digests.append(json_digest([digests[-1], record.sha256])[:16])
    return digests[1:]


def _current(run: Run, journal: Journal) -> dict[int, Entry]:
    if not journal.entries:
        return {}
    shot_of = {digest: shot for shot, digest in enumerate(_inputs(run))}
    return {shot_of[e["inputs"]]: e for e in journal.entries if e.get("inputs") in shot_of}


def measure_names(run: Run) -> list[str]:
    return [path.stem for path in run.folder.glob("measures/[!.]*.jsonl")]


def measured(run: Run, name: str) -> tuple[dict[str, Any], dict[int, Entry]]:
    """A measure's header, and the entries that still apply, by shot."""
    journal = Journal(_path(run, name))
    return journal.header, _current(run, journal)
