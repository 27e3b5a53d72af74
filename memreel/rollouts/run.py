"""Play a sweep's jobs, here or through a launcher."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial

from adapters.machine.devices import check_context, other_ranks, use_device
from adapters.plugins.loading import reload_plugins
from analysis.judges.verdicts import refresh_verdicts
from memreel.common.errors import MemreelError, explained, in_full, pluralise, short_list
from memreel.common.log import warn, warnings_kept
from memreel.config.overrides import Axis
from memreel.config.trust import note_as_own
from memreel.rollouts.callbacks import Callbacks, JobResult
from memreel.rollouts.job import BuiltGenerator, PreparedJob
from memreel.rollouts.launch import launch, refuse_live_classes
from memreel.rollouts.pairing_warnings import warn_of_unpairable
from memreel.rollouts.plan import Job
from memreel.rollouts.replay_check import MemoryChecks
from memreel.rollouts.scheduler import Scheduler, left_by_others, until_all_ranks_end
from testbed import find_runs
from testbed.components import Component, Probe
from testbed.disk.files import hash_json
from testbed.disk.lock import BusyError, holder
from testbed.loop.render_queue import RenderQueue, SharedRenderQueue
from testbed.store.resume import ResumePlan


def roll_out(
    jobs: Sequence[Job], launcher: Sequence[Axis], callbacks: Callbacks, config_dir: str | None
) -> list[JobResult]:
    """Play the jobs here, or through the Hydra launcher whose settings `launcher` holds."""
    warn_of_unpairable(jobs)
    for config in {id(job.config): job.config for job in jobs}.values():
        note_as_own(dict(config))
    outcomes = _played(jobs, launcher, callbacks, config_dir)
    # The study's earlier replays must not keep verdicts that their source has since corrected.
    for out in {job.out for job in jobs if job.replays}:
        with suppress(MemreelError):
            refresh_verdicts(find_runs(out))
    return outcomes


def _played(
    jobs: Sequence[Job], launcher: Sequence[Axis], callbacks: Callbacks, config_dir: str | None
) -> list[JobResult]:
    if launcher:
        for job in jobs:
            refuse_live_classes(dict(job.config))
        work = partial(play_batch, callbacks.elsewhere())
        _begin(jobs, callbacks)
        done = finished(jobs)
        folders = {job.folder for job in done}
        pending, per_job = (
            [j for j in jobs if j.folder not in folders],
            jobs[0].config.runs_per_job,
        )
        results = [*JobRunner(done, callbacks, inspecting=True).play()]
        results += launch(work, pending, launcher, jobs[0].out, per_job, config_dir)
        return _told(results, callbacks, len(jobs))
    runner = JobRunner(jobs, callbacks)
    runner.check()
    _begin(jobs, callbacks)
    with until_all_ranks_end(jobs[0].out):
        return _told(runner.play(), callbacks, len(jobs))


def _told(results: Iterable[JobResult], callbacks: Callbacks, total: int) -> list[JobResult]:
    outcomes = []
    for number, outcome in enumerate(results, start=1):
        outcomes.append(outcome)
        for warning in outcome.warnings:
            warn(warning)
        callbacks.job_ended(outcome, number, total)
    return outcomes


def _begin(jobs: Sequence[Job], callbacks: Callbacks) -> None:
    # An empty folder for each run, by which one that is never started is missed later.
    for job in jobs:
        job.folder.mkdir(parents=True, exist_ok=True)
    callbacks.planned(jobs)


class JobRunner:
    def __init__(self, jobs: Sequence[Job], callbacks: Callbacks, inspecting: bool = False) -> None:
        self._jobs, self._callbacks, self._inspecting = jobs, callbacks, inspecting
        self._generator: BuiltGenerator | None = None
        #: By generator: the prompts of the shots that are still to be made.
        self._prompts: dict[str, list[str]] = {}
        #: By generator: what this command has found of its servers.
        self._probes: dict[str, dict[str, Probe]] = defaultdict(dict)
        self._memory_checks = MemoryChecks(self._described)

    def check(self) -> None:
        """Refuse every mistake that can be known before a generator's weights load."""
        parts = self._parts_needed()
        for part in parts:
            part.check()
        self.examine_memories()
        if self._memory_checks.disputed:
            parts = self._parts_needed()
        for part in parts:
            part.fetch()
        with_work = [job for job in self._jobs if BuiltGenerator.key_of(job) in self._prompts]
        self._probe_servers()
        # A user's constructor may refuse its settings.
        if with_work:
            self._generator_of(with_work[0]).source()

    def _probe_servers(self) -> None:
        """Try the servers that have work, and refuse saved runs of other weights."""
        users = defaultdict(list)
        for job in self._jobs:
            key = BuiltGenerator.key_of(job)
            # Only a probe tells whether a finished run is one to overwrite.
            if job.is_remote and (key in self._prompts or job.config.overwrite):
                users[key].append(job)
        for jobs in users.values():
            generator = self._generator_of(jobs[0])
            generator.probe(jobs[0].out, max(job.budget for job in jobs))
            objections = [probe.objection for probe in generator.probes.values() if probe.objection]
            if objections and all(job.is_new for job in jobs):
                raise MemreelError(objections[0])
            for job in (job for job in jobs if not job.is_new):
                self.plan_resume(job)

    def fetch(self) -> None:
        for part in self._parts_needed():
            part.fetch()

    def examine_memories(self) -> None:
        conditions = defaultdict(list)
        for job in self._jobs:
            conditions[job.folder.parents[1]].append(job)
        for jobs in conditions.values():
            self._memory_checks.examine(jobs)

    def plan_resume(self, job: Job) -> ResumePlan:
        with closing(self._described(job)) as prepared:
            self._memory_checks.apply(prepared)
            return prepared.plan_resume()

    def is_finished(self, job: Job) -> bool:
        with closing(self._described(job)) as prepared:
            return prepared.is_finished()

    def play(self) -> Iterator[JobResult]:
        """Yield each job's outcome as it ends. A failure is an outcome, so the others go on.

        A run that another rank is writing is played later, if that rank leaves it unfinished.
        """
        jobs = self._jobs
        while jobs:
            elsewhere = []
            for job, outcome in self._play_once(jobs):
                if outcome.busy and other_ranks():
                    elsewhere.append(job)
                else:
                    yield outcome
            if jobs := left_by_others(elsewhere, self._has_shots_to_make):
                # This lists the prompts that are left.
                self._parts_needed()

    def _has_shots_to_make(self, job: Job) -> bool:
        with suppress(MemreelError):
            return bool(self.plan_resume(job).shots_to_make())
        return False

    def _play_once(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, JobResult]]:
        scheduler, ended = Scheduler(jobs), list[tuple[Job, JobResult]]()

        def end(job: Job, outcome: JobResult) -> None:
            scheduler.ended(job, outcome)
            ended.append((job, outcome))

        with SharedRenderQueue() as render_queue:
            while scheduler.pending or scheduler.playing:
                if (job := scheduler.next_job()) is None:
                    render_queue.serve()
                elif scheduler.is_alone(job):
                    self._ready(job, outcome := JobResult(str(job)), RenderQueue())()
                    end(job, outcome)
                else:
                    with render_queue.alone():
                        play = self._ready(job, outcome := JobResult(str(job)), render_queue)
                    render_queue.start(play, partial(end, job, outcome))
                while ended:
                    job, outcome = ended.pop(0)
                    if outcome.error and not outcome.busy:
                        check_context()
                    yield job, outcome

    def _generator_of(self, job: Job) -> BuiltGenerator:
        if self._generator is None or self._generator.key != BuiltGenerator.key_of(job):
            if not self._inspecting:
                use_device(str(job.config.device))
            # Two generators may not fit at once.
            self._generator = None
            self._generator = BuiltGenerator(
                job, self._inspecting, self._probes[BuiltGenerator.key_of(job)]
            )
        return self._generator

    def _described(self, job: Job) -> PreparedJob:
        """Prepare a job, building a user's memory only if a saved run needs its fingerprint."""
        return PreparedJob(job, self._generator_of(job), "none" if job.is_new else "fingerprinted")

    def _parts_needed(self) -> list[Component]:
        needed, checked = {}, set()
        self._prompts.clear()
        for job in self._jobs:
            # New runs that differ only in their seed need one check between them.
            kind = job.condition, job.story.id, job.out, job.shots, BuiltGenerator.key_of(job)
            if job.is_new and kind in checked:
                continue
            checked |= {kind} if job.is_new else set()
            with closing(self._described(job)) as prepared:
                self._memory_checks.apply(prepared)
                plan = prepared.plan_resume()
            if lost := [shot for shot in plan.shots_to_make() if shot < len(plan.saved.records)]:
                warn(
                    f"{job} has lost {pluralise(len(lost), 'clip')}, to be made again: "
                    f"{short_list(lost)}."
                )
            if shots := plan.shots_to_make():
                needed[hash_json(job.config.memory)] = prepared.memory.parts
                needed[prepared.generator.key] = prepared.generator.builder.parts
                prompts = self._prompts.setdefault(prepared.generator.key, [])
                prompts += [job.story.prompts[shot].text for shot in shots]
        return [part for parts in needed.values() for part, _ in parts]

    def _ready(self, job: Job, outcome: JobResult, render_queue: RenderQueue) -> Callable[[], None]:
        """Load what the job needs, and return what plays it."""
        with _failing_into(outcome), ExitStack() as cleanup:
            if other_ranks() and (writer := holder(job.folder)):
                raise BusyError(f"{job.folder} is being written by {writer}.")
            generator, earlier = self._generator_of(job), None
            prepared = PreparedJob(job, generator, "all" if job.is_new else "fingerprinted")
            cleanup.enter_context(closing(prepared))
            self._memory_checks.apply(prepared)
            # Before the folder is touched, so that missing weights cannot cost an overwritten run.
            if prepared.plan_resume().shots_to_make():
                generator.probe(job.out, job.budget)
                generator.load(self._prompts.pop(generator.key, []))
                prepared.memory.load()
                prepared.check_generator()
                if (
                    job.config.reuse
                    and generator.repeats
                    and not (job.plays_footage or job.is_streaming)
                ):
                    earlier = generator.rendered_in(job.out)
                    earlier.catch_up(job.folder)
            closer = cleanup.pop_all()

            def play() -> None:
                with _failing_into(outcome), closer:
                    prepared.run(outcome, self._callbacks, render_queue, earlier)

            return play
        return lambda: None


@contextmanager
def _failing_into(outcome: JobResult) -> Iterator[None]:
    try:
        yield
    except (MemreelError, OSError) as error:
        outcome.error, outcome.busy = in_full(error), isinstance(error, BusyError)
        outcome.cause = in_full(explained(error.__cause__ or error))
    except Exception as error:
        outcome.error = in_full(explained(error))


def play_batch(callbacks: Callbacks, jobs: Sequence[Job]) -> list[JobResult]:
    """Check and play a launcher's jobs. The machine that submitted them may have had no GPU."""
    reload_plugins()
    runner = JobRunner(jobs, callbacks)
    with warnings_kept() as warnings:
        try:
            runner.check()
            outcomes = list(runner.play())
        except MemreelError as error:
            outcomes = [JobResult(str(job), error=in_full(error)) for job in jobs]
    outcomes[0].warnings = warnings
    return outcomes


def finished(jobs: Sequence[Job]) -> list[Job]:
    """Return the jobs that this machine can tell need no GPU any more."""
    runner, found = JobRunner(jobs, Callbacks(), inspecting=True), []
    for job in jobs:
        if not job.is_new:
            with suppress(MemreelError):
                found += [job] if runner.is_finished(job) else []
    return found
