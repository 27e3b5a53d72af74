"""Computes a measure for each shot that lacks it, and saves the result."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass
from typing import Any

from analysis.journal import Entry, Journal
from analysis.measure_files import current_entries, input_hashes, measure_path
from analysis.measures.base import Measure, numbers_in
from memreel.common.errors import MemreelError
from testbed import Run
from testbed.contracts import as_json
from testbed.disk.lock import FolderLock
from testbed.identity import Identity
from testbed.store.run import is_intact


@dataclass(frozen=True)
class MetricRunner:
    name: str
    #: Or any object with its `measure` method.
    measure: Measure
    #: Returns its identity, with the helpers that these stored settings name.
    identity: Callable[[Mapping[str, Any]], Identity]
    #: Notes what it imports meanwhile.
    recording: Callable[[], AbstractContextManager[object]] = nullcontext

    def compute(self, run: Run, on_shot: Callable[[], None]) -> None:
        """Measure the shots that lack it. With other settings or another cast, that is all."""
        path = measure_path(run, self.name)
        header: Entry = {"name": self.name}
        if isinstance(self.measure, Measure) and self.measure.metrics:
            header["metrics"] = [asdict(metric) for metric in self.measure.metrics]
        with FolderLock(path.parent, f".{self.name}.lock"):
            journal = Journal(path)
            stored = journal.header.get("settings", {})
            identity = self.identity(stored)
            header["settings"] = identity.essentials() | identity.late_imports()
            if isinstance(self.measure, Measure) and (cast := self.measure._drafted_cast(run)):
                header["cast"] = cast
            if journal.header.get("cast") != header.get("cast"):
                journal.rewrite(header, [])
            elif stored != header["settings"]:
                is_same = not identity.differences(Identity(stored))
                journal.rewrite(header, journal.entries if is_same else [])
            done = current_entries(run, journal)
            for shot, inputs in enumerate(input_hashes(run)):
                if shot not in done:
                    with self.recording():
                        values = self._measure_shot(run, shot)
                    journal.append(header, {"shot": shot, "inputs": inputs, **values})
                    journal.add_settings(self.identity({}).late_imports())
                on_shot()

    def _measure_shot(self, run: Run, shot: int) -> Entry:
        if not is_intact(run.folder, run.records[shot]):
            raise MemreelError(f"{run}, shot {shot} is damaged. Repeat the rollout.")
        if run.records[shot].is_refused:
            return {"values": {}, "counts": {}}
        values = as_json(self.measure.measure(run, shot), f"The result of measure {self.name}")
        counts = self.measure.counts(values) if isinstance(self.measure, Measure) else None
        return {
            "values": values,
            "counts": as_json(numbers_in(values) if counts is None else counts, "A count"),
        }
