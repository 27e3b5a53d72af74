"""Take a measure of each shot that lacks it, and save the result."""

from collections.abc import Callable
from dataclasses import asdict, dataclass

from analysis.journal import Entry, Journal
from analysis.measure_files import current_entries, input_digests, measure_path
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
    identity: Identity

    def compute(self, run: Run, on_shot: Callable[[], None]) -> None:
        """Measure the shots that lack it. With other settings than before, that is all of them."""
        path = measure_path(run, self.name)
        header: Entry = {"name": self.name, "settings": self.identity.essentials()}
        if isinstance(self.measure, Measure) and self.measure.metrics:
            header["metrics"] = [asdict(metric) for metric in self.measure.metrics]
        with FolderLock(path.parent, f".{self.name}.lock"):
            journal = Journal(path)
            before = journal.header.get("settings", {})
            if before != header["settings"]:
                is_same = not self.identity.differences(Identity(before))
                journal.rewrite(header, journal.entries if is_same else [])
            done = current_entries(run, journal)
            for shot, inputs in enumerate(input_digests(run)):
                if shot not in done:
                    journal.append(header, {"shot": shot, "inputs": inputs, **self._of(run, shot)})
                on_shot()

    def _of(self, run: Run, shot: int) -> Entry:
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
