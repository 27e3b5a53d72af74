"""On resume, replays the saved shots and checks that the memory selects the same references."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import takewhile

from adapters.process.hash_seed import call_with_hash_seed
from memreel.common.errors import MemreelError
from memreel.rollouts.factories import MemoryFactory
from memreel.rollouts.job import PreparedJob, library_versions
from memreel.rollouts.plan import Job
from testbed import Run
from testbed.checks.replay import Selected, memory_mismatch, replay_selections, selections_agree
from testbed.identity import BUILT_IN
from testbed.store.records import Manifest
from testbed.store.resume import Mismatch
from testbed.store.run import read_records
from testbed.store.saved_shots import SavedShots

_HASH_SEEDS = (1, 2, 3, 4)


class _SavedRun:
    """A job's saved run, which differs from the job in the memory's code at most."""

    def __init__(self, prepared: PreparedJob, manifest: Manifest) -> None:
        self.prepared, self.job, self.manifest = prepared, prepared.job, manifest
        self.shots = len(read_records(self.job.folder))
        self.is_finished = self.shots >= self.job.shots
        code = prepared.memory.code_hash
        #: A built-in memory reads nothing that its hash leaves out. A user's may read data files.
        self.is_builtin = code.startswith(BUILT_IN)
        self.may_be_edited = (
            manifest.code["memory"][-1] != code
            or prepared.memory.is_in_notebook
            or (self.is_builtin and manifest.libraries != library_versions())
        )


class ReplayCheck:
    """Checks one condition. Where no hash has changed, one finished run stands for the others."""

    def __init__(self, prepare: Callable[[Job], PreparedJob]) -> None:
        self._prepare = prepare
        self._depends_on_hash_seed: bool | None = None

    def check(self, jobs: Sequence[PreparedJob]) -> None:
        """Add each job's mismatch. If there is work to do, check the condition's other runs too."""
        runs = sorted(filter(None, map(_saved_run, jobs)), key=lambda run: -run.shots)
        sample = [run for run in runs if run.is_finished and not run.may_be_edited][:1]
        first = [run for run in runs if run.may_be_edited or not run.is_finished] + sample
        first = [run for run in first if run.may_be_edited or not run.is_builtin]
        if sum(map(self._check_run, first)):
            for run in (run for run in runs if run not in first):
                self._check_run(run)
        has_work = sum(run.is_finished for run in runs) < len(jobs)
        if has_work and not jobs[0].job.config.overwrite:
            self._check_other_runs(jobs, is_verified=bool(sample))

    def recheck(self, prepared: PreparedJob) -> None:
        """Check a run that another process has written since."""
        run = _saved_run(prepared)
        if run and (run.may_be_edited or not run.is_builtin):
            self._check_run(run)

    def _check_run(self, run: _SavedRun) -> bool:
        if mismatch := self._mismatch(run):
            run.prepared.mismatches.append(mismatch)
        return bool(mismatch)

    def _check_other_runs(self, jobs: Sequence[PreparedJob], is_verified: bool) -> None:
        """Keep one condition from mixing two memories across its stories and seeds."""
        others = map(self._prepare, _other_jobs([prepared.job for prepared in jobs]))
        runs = sorted(filter(None, map(_saved_run, others)), key=lambda run: run.shots)
        for code, run in {run.manifest.code["memory"][-1]: run for run in runs}.items():
            if not run.may_be_edited and (is_verified or run.is_builtin):
                continue
            mismatch = self._mismatch(run)
            if mismatch and not run.job.config.adopt:
                raise MemreelError(
                    f"{run.job.folder} is of the same condition, and {mismatch.cause}. Keep both "
                    "with name=NEW, or repeat all of its stories with overwrite=true or adopt=true."
                )
            for prepared in jobs:
                prepared.equivalent_code.append(code)
                if mismatch and prepared.job.is_new:
                    prepared.mismatches.append(Mismatch("memory", f"{mismatch.cause} of {run.job}"))

    def _mismatch(self, run: _SavedRun) -> Mismatch | None:
        return memory_mismatch(
            run.prepared.memory.new_instance,
            run.manifest,
            _unedited_shots(run.job),
            run.may_be_edited,
            partial(self._varies_with_hash_seed, run),
        )

    def _varies_with_hash_seed(self, run: _SavedRun) -> bool:
        """Tell a memory that iterates over a set from one whose data has changed."""
        if self._depends_on_hash_seed is None:
            self._depends_on_hash_seed = False
            replay = partial(_replay, run.job, run.prepared.memory.builder.inspecting)
            with suppress(MemreelError):
                replays = (call_with_hash_seed(replay, seed) for seed in _HASH_SEEDS)
                first = next(replays)
                self._depends_on_hash_seed = not all(selections_agree(first, r) for r in replays)
        return self._depends_on_hash_seed


def _saved_run(prepared: PreparedJob) -> _SavedRun | None:
    """Return None if there is no saved run, or it would be refused whatever the memory selects."""
    stored = prepared.stored
    if not stored or stored.imported or stored.is_copy:
        return None
    prefixes = "memory.", "budget", "capacity", "pictures"
    if prepared.identity().differences(stored.full_identity, *prefixes):
        return None
    with suppress(MemreelError):
        return _SavedRun(prepared, stored)
    return None


def _unedited_shots(job: Job) -> SavedShots:
    shots, prompts = SavedShots.read(job.folder, job.story), job.story.prompts
    shots.records[:] = takewhile(lambda r: r.prompt == prompts[r.shot].text, shots.records)
    return shots


def _replay(job: Job, inspecting: bool) -> list[Selected]:
    new_memory = MemoryFactory(job, inspecting).new_instance
    return replay_selections(new_memory, Run(job.folder).manifest, _unedited_shots(job))


def _other_jobs(jobs: Sequence[Job]) -> Iterator[Job]:
    """Yield a job for each of the condition's other runs on disk. Footage has none."""
    if jobs[0].plays_footage:
        return
    planned = {job.folder for job in jobs}
    for folder in sorted({*jobs[0].folder.parents[1].glob("*/seed_*")} - planned):
        with suppress(MemreelError):
            run = Run(folder)
            length = {"seed": run.manifest.seed, "shots": run.manifest.shots_planned}
            yield replace(jobs[0], story=run.story, config=jobs[0].config.model_copy(update=length))
