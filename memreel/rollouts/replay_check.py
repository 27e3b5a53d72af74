"""A condition's saved runs are held to the memory at hand, by what it chooses for them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

from memreel.common.errors import MemreelError
from memreel.rollouts.job import PreparedJob, library_versions
from memreel.rollouts.plan import Job
from testbed import Run
from testbed.checks.replay import memory_mismatch
from testbed.identity import BUILT_IN
from testbed.store.records import Manifest
from testbed.store.resume import Mismatch
from testbed.store.saved_shots import SavedShots


@dataclass(frozen=True)
class _Saved:
    job: Job
    manifest: Manifest
    shots: int
    #: Its memory's code is, or may be, another than the code at hand.
    is_edited: bool
    #: Memreel's own memories read nothing that their digest leaves out.
    is_built_in: bool

    @property
    def is_finished(self) -> bool:
        return self.shots >= self.job.shots


class MemoryChecks:
    """Tries the memory on saved runs. Where no digest changed, one run stands for the others."""

    def __init__(self, prepare: Callable[[Job], PreparedJob]) -> None:
        self._prepare = prepare
        #: The runs that it does not agree with.
        self.disputed: set[Path] = set()
        #: By condition: the digests that it agrees with, and why it is not that of other runs.
        self._equal_code: dict[Path, list[str]] = {}
        self._stranger: dict[Path, str] = {}

    def examine(self, jobs: Sequence[Job]) -> None:
        """Check one condition's jobs and, if it has work to do, its other runs on disk too."""
        runs = sorted(filter(None, map(self._saved, jobs)), key=lambda run: -run.shots)
        standing_in = [run for run in runs if run.is_finished and not run.is_edited][:1]
        first = [run for run in runs if run.is_edited or not run.is_finished] + standing_in
        first = [run for run in first if run.is_edited or not run.is_built_in]
        if disputed := {run.job.folder for run in first if self._mismatch(run)}:
            rest = (run for run in runs if run not in first)
            self.disputed |= disputed | {run.job.folder for run in rest if self._mismatch(run)}
        has_work = sum(run.is_finished for run in runs) < len(jobs)
        if has_work and not jobs[0].config.overwrite:
            self._examine_others(jobs, is_vouched_for=bool(standing_in))

    def apply(self, prepared: PreparedJob) -> None:
        """Tell a job what was found. A dispute is tried again, since another rank may settle it."""
        job = prepared.job
        condition = job.folder.parents[1]
        prepared.equal_code = self._equal_code.get(condition, [])
        cause = self._stranger.get(condition) if job.is_new else None
        if job.folder in self.disputed and (saved := _read(prepared)):
            cause = _mismatch(prepared, saved)
        if cause:
            prepared.objections.append(Mismatch("memory", cause))

    def _examine_others(self, jobs: Sequence[Job], is_vouched_for: bool) -> None:
        condition = jobs[0].folder.parents[1]
        others = sorted(filter(None, map(self._saved, _other_runs(jobs))), key=lambda r: r.shots)
        for digest, saved in {run.manifest.code["memory"][-1]: run for run in others}.items():
            if not saved.is_edited and (is_vouched_for or saved.is_built_in):
                continue
            if cause := self._mismatch(saved):
                if not jobs[0].config.adopt:
                    raise MemreelError(
                        f"{saved.job.folder} is of the same condition, and {cause}. Keep both with "
                        "name=NEW, or repeat all of its stories with overwrite=true or adopt=true."
                    )
                self._stranger[condition] = f"{cause} of {saved.job}"
            self._equal_code.setdefault(condition, []).append(digest)

    def _saved(self, job: Job) -> _Saved | None:
        if job.is_new:
            return None
        with closing(self._prepare(job)) as prepared:
            return _read(prepared)

    def _mismatch(self, saved: _Saved) -> str | None:
        with closing(self._prepare(saved.job)) as prepared:
            return _mismatch(prepared, saved)


def _read(prepared: PreparedJob) -> _Saved | None:
    """Read a job's saved run, or None if there is none or it is another run in any case."""
    job, code = prepared.job, prepared.memory_code
    with suppress(MemreelError):
        run = Run(job.folder)
        stored, is_built_in = run.manifest, code.startswith(BUILT_IN)
        differences = prepared.identity.differences(
            stored.full_identity, "memory.", "budget", "capacity", "pictures"
        )
        if not (differences or stored.imported or stored.is_copy):
            is_edited = stored.code["memory"][-1] != code
            is_edited |= is_built_in and stored.libraries != library_versions()
            return _Saved(job, stored, len(run.records), is_edited, is_built_in)
    return None


def _mismatch(prepared: PreparedJob, saved: _Saved) -> str | None:
    shots, prompts = SavedShots.read(saved.job.folder, saved.job.story), saved.job.story.prompts
    shots.records[:] = takewhile(lambda r: r.prompt == prompts[r.shot].text, shots.records)
    return memory_mismatch(prepared.new_memory, saved.manifest, shots, saved.is_edited)


def _other_runs(jobs: Sequence[Job]) -> Iterator[Job]:
    """Yield a job for each of the condition's other runs on disk. Footage has none."""
    if jobs[0].plays_footage:
        return
    own = {job.folder for job in jobs}
    for folder in sorted({*jobs[0].folder.parents[1].glob("*/seed_*")} - own):
        with suppress(MemreelError):
            run = Run(folder)
            length = {"seed": run.manifest.seed, "shots": run.manifest.shots_planned}
            yield replace(jobs[0], story=run.story, config=jobs[0].config.model_copy(update=length))
