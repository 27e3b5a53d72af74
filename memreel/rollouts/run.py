"""Runs a sweep's jobs: checks all of them first, then plays them, here or through a launcher."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from adapters.machine.devices import check_context, other_ranks, use_device
from analysis.judges.verdicts import refresh_verdicts
from memreel.common.errors import MemreelError, explain, format_error, pluralise, short_list
from memreel.common.log import capture_warnings, warn
from memreel.config.overrides import Axis
from memreel.config.trust import mark_as_trusted
from memreel.rollouts.callbacks import Callbacks, JobResult
from memreel.rollouts.factories import MemoryFactory, SharedGenerator
from memreel.rollouts.job import PreparedJob
from memreel.rollouts.launch import check_launchable, launch
from memreel.rollouts.plan import Job, warn_of_unpairable
from memreel.rollouts.replay_check import ReplayCheck
from memreel.rollouts.scheduler import Scheduler, rank_barrier, wait_for_unfinished
from testbed import find_runs
from testbed.components import Component
from testbed.disk.lock import BusyError, lock_owner
from testbed.loop.memory import shots_as_text
from testbed.loop.render_limit import render_limit
from testbed.loop.render_queue import RenderQueue, SharedRenderQueue


def run_jobs(
    jobs: Sequence[Job], launcher: Sequence[Axis], callbacks: Callbacks, config_dir: str | None
) -> list[JobResult]:
    """Run the jobs here, or through the Hydra launcher whose settings `launcher` holds."""
    if jobs[0].config.max_renders is not None and (launcher or other_ranks()):
        raise MemreelError("max_renders needs one process. Use concurrency= instead of a launcher.")
    warn_of_unpairable(jobs)
    for config in {id(job.config): job.config for job in jobs}.values():
        mark_as_trusted(dict(config))
    if launcher:
        results = _report(_run_launched(jobs, launcher, callbacks, config_dir), callbacks, jobs)
    else:
        runner = JobRunner(jobs, callbacks)
        runner.check()
        _announce(jobs, callbacks)
        with rank_barrier(jobs[0].out):
            results = _report(runner.play(), callbacks, jobs)
    # The study's earlier replays must not keep verdicts that their source has since corrected.
    for out in {job.out for job in jobs if job.replays}:
        with suppress(MemreelError):
            refresh_verdicts(find_runs(out))
    return results


class JobRunner:
    """Plays many jobs in one process, with each generator built and each prompt encoded once."""

    def __init__(self, jobs: Sequence[Job], callbacks: Callbacks, inspecting: bool = False) -> None:
        self._jobs, self._callbacks, self._inspecting = jobs, callbacks, inspecting
        self._prepared: dict[Path, PreparedJob] = {}
        self._memories: dict[str, MemoryFactory] = {}
        self._generators: dict[str, SharedGenerator] = {}
        #: The one generator that may hold weights.
        self._active: SharedGenerator | None = None
        #: By generator: the prompts of the shots that are still to be made.
        self._prompts: dict[str, list[str]] = {}

    def check(self) -> None:
        """Refuse every mistake that can be known before a generator's weights load."""
        limits = (job.config.max_renders for job in self._jobs)
        render_limit().maximum = min((n for n in limits if n is not None), default=None)
        self.replay_memories()
        pending = self._list_work(self._jobs)
        for component in self._components_of(pending):
            component.check()
        self._check_languages(pending)
        for component in self._components_of(pending):
            component.fetch()
        self._probe_servers()
        self._read_stories(pending)
        # A user's constructor may refuse its settings.
        if pending:
            self._activate(pending[0]).instance()

    def play(self) -> Iterator[JobResult]:
        """Yield each job's result as it ends. A failure is a result, so the others go on.

        A run that another rank is writing is played later, if that rank leaves it unfinished.
        """
        jobs = self._jobs
        while jobs:
            busy = []
            for job, result in self._play_once(jobs):
                if result.busy and other_ranks():
                    busy.append(job)
                else:
                    yield result
            jobs = wait_for_unfinished(busy, self._has_shots_to_make)
            self._list_work(jobs)

    def prepare(self, job: Job) -> PreparedJob:
        """Build a job's description, once. Jobs share a memory's and a generator's."""
        if job.folder not in self._prepared:
            memory, generator = MemoryFactory.key_of(job), SharedGenerator.key_of(job)
            if generator not in self._generators:
                self._switch_to(None, job)
                self._active = self._generators[generator] = SharedGenerator(job, self._inspecting)
            if memory not in self._memories:
                self._memories[memory] = MemoryFactory(job, self._inspecting)
            prepared = PreparedJob(job, self._memories[memory], self._generators[generator])
            self._prepared[job.folder] = prepared
        return self._prepared[job.folder]

    def replay_memories(self) -> None:
        """Check each condition that has saved runs against its memory's current code."""
        conditions = defaultdict(list)
        for job in self._jobs:
            if (folder := job.folder.parents[1]).exists():
                conditions[folder].append(self.prepare(job))
        for jobs in conditions.values():
            try:
                ReplayCheck(self.prepare).check(jobs)
            finally:
                for memory in {prepared.memory for prepared in jobs}:
                    memory.close_spare()

    def fetch(self) -> None:
        for component in self._components_of(self._list_work(self._jobs)):
            component.fetch()

    def _play_once(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, JobResult]]:
        scheduler, ended = Scheduler(jobs), list[tuple[Job, JobResult]]()

        def end(job: Job, result: JobResult) -> None:
            scheduler.ended(job, result)
            ended.append((job, result))

        with SharedRenderQueue() as render_queue:
            while scheduler.pending or scheduler.playing:
                if (job := scheduler.next_job()) is None:
                    render_queue.serve()
                elif scheduler.is_alone(job):
                    play = self._load(job, result := JobResult(str(job)), RenderQueue())
                    play()
                    end(job, result)
                else:
                    with render_queue.alone():
                        play = self._load(job, result := JobResult(str(job)), render_queue)
                    render_queue.start(play, partial(end, job, result))
                while ended:
                    job, result = ended.pop(0)
                    if result.error and not result.busy:
                        check_context()
                    yield job, result

    def _load(self, job: Job, result: JobResult, render_queue: RenderQueue) -> Callable[[], None]:
        """Load the weights that a job needs, and return the function that plays it."""
        with _recording_failure(result):
            if other_ranks() and (writer := lock_owner(job.folder)):
                raise BusyError(f"{job.folder} is being written by {writer}.")
            prepared, render_cache = self._refresh(job), None
            generator, memory = self._activate(prepared), prepared.memory
            # Before the folder is touched, so that missing weights cannot cost an overwritten run.
            if prepared.shots_to_make():
                render_limit().raise_if_hit()
                generator.probe(job.out, job.budget)
                generator.load(self._prompts.pop(generator.key, []))
                memory.build_spare()
                memory.builder.load()
                prepared.check_generator()
                can_reuse = generator.repeats and not (job.plays_footage or job.is_streaming)
                if job.config.reuse and can_reuse:
                    render_cache = generator.render_cache(job.out)
                    render_cache.refresh(job.folder)

            def play() -> None:
                with _recording_failure(result):
                    try:
                        prepared.run(result, self._callbacks, render_queue, render_cache)
                    finally:
                        memory.close_spare()
                        prepared.forget_plan()

            return play
        return lambda: None

    def _refresh(self, job: Job) -> PreparedJob:
        """Check a job again if another process has written its run since the check."""
        prepared = self.prepare(job)
        if prepared.is_outdated():
            prepared.reload()
            ReplayCheck(self.prepare).recheck(prepared)
        return prepared

    def _has_shots_to_make(self, job: Job) -> bool:
        with suppress(MemreelError):
            return bool(self._refresh(job).shots_to_make())
        return False

    def _activate(self, prepared: PreparedJob) -> SharedGenerator:
        if self._active is not prepared.generator:
            self._switch_to(prepared.generator, prepared.job)
        return prepared.generator

    def _switch_to(self, generator: SharedGenerator | None, job: Job) -> None:
        if self._active:
            self._active.release()
        if not self._inspecting:
            use_device(str(job.config.device))
        self._active = generator

    def _list_work(self, jobs: Sequence[Job]) -> list[PreparedJob]:
        """Plan each job's resume, note the prompts to encode, and return the jobs with work."""
        pending = []
        self._prompts.clear()
        for prepared in map(self.prepare, jobs):
            job, shots = prepared.job, prepared.shots_to_make()
            saved = len(prepared.plan.saved.records) if shots and prepared.stored else 0
            if lost := [shot for shot in shots if shot < saved]:
                clips = pluralise(len(lost), "clip")
                warn(f"{job} has lost {clips}, to be made again: {short_list(lost)}.")
            if shots:
                pending.append(prepared)
                prompts = self._prompts.setdefault(prepared.generator.key, [])
                prompts += [job.story.prompts[shot].text for shot in shots]
            prepared.memory.close_spare()
        return pending

    def _components_of(self, jobs: Sequence[PreparedJob]) -> Iterator[Component]:
        """Yield the components that hold these jobs' models. Memreel's own load no weights yet."""
        for memory in dict.fromkeys(prepared.memory for prepared in jobs):
            yield from (component for component, _ in memory.builder.parts)
        for generator in dict.fromkeys(prepared.generator for prepared in jobs):
            yield from generator.unloaded

    def _check_languages(self, jobs: Sequence[PreparedJob]) -> None:
        # A run that has begun goes on as it began.
        new = {(p.memory, p.generator, p.job.story.text_hash): p for p in jobs if not p.stored}
        for prepared in new.values():
            prompts = [prompt.text for prompt in prepared.job.story.prompts[: prepared.job.shots]]
            for component in self._components_of([prepared]):
                component.check_prompts(prompts)

    def _read_stories(self, jobs: Sequence[PreparedJob]) -> None:
        """Have each reader of prompts read its stories now, and free it, so that no run waits."""
        for memory in self._memories.values():
            components = [component for component, _ in memory.builder.parts]
            longest = sorted((p.job for p in jobs if p.memory is memory), key=lambda job: job.shots)
            for reader in (component for component in components if component.reads_ahead):
                for job in {job.story.id: job for job in longest}.values():
                    shots = shots_as_text(job.story)[: len(job.story.given) + job.shots]
                    with self._callbacks.progress(len(shots), f"reading {job.story.id}") as step:
                        reader.read_ahead(shots, step)
            if any(component.reads_ahead for component in components):
                for component in components:
                    component.unload()

    def _probe_servers(self) -> None:
        """Try the servers that have work, and refuse saved runs of other weights."""
        clients = defaultdict(list)
        for prepared in map(self.prepare, self._jobs):
            job, generator = prepared.job, prepared.generator
            # Only a probe tells whether a finished run is one to overwrite.
            if job.is_remote and (generator.key in self._prompts or job.config.overwrite):
                clients[generator].append(prepared)
        for generator, jobs in clients.items():
            self._activate(jobs[0]).probe(jobs[0].job.out, max(p.job.budget for p in jobs))
            objection = next(filter(None, (p.objection for p in generator.probes.values())), None)
            if objection and all(prepared.job.is_new for prepared in jobs):
                raise MemreelError(objection)
            for prepared in jobs:
                # The probe has added to its identity.
                prepared.forget_plan()
                prepared.shots_to_make()


def _run_launched(
    jobs: Sequence[Job], launcher: Sequence[Axis], callbacks: Callbacks, config_dir: str | None
) -> list[JobResult]:
    for job in jobs:
        check_launchable(dict(job.config))
    work = partial(_run_batch, callbacks.elsewhere())
    _announce(jobs, callbacks)
    finished = _finished(jobs)
    folders = {job.folder for job in finished}
    pending = [job for job in jobs if job.folder not in folders]
    results = [*JobRunner(finished, callbacks, inspecting=True).play()]
    runs_per_job = jobs[0].config.runs_per_job
    return results + launch(work, pending, launcher, jobs[0].out, runs_per_job, config_dir)


def _run_batch(callbacks: Callbacks, jobs: Sequence[Job]) -> list[JobResult]:
    """Check and play a launcher's jobs. The machine that submitted them may have had no GPU."""
    runner = JobRunner(jobs, callbacks)
    with capture_warnings() as warnings:
        try:
            runner.check()
            results = list(runner.play())
        except MemreelError as error:
            results = [JobResult(str(job), error=format_error(error)) for job in jobs]
    results[0].warnings = warnings
    return results


def _finished(jobs: Sequence[Job]) -> list[Job]:
    """Return the jobs that this machine can tell need no GPU any more."""
    runner, finished = JobRunner(jobs, Callbacks(), inspecting=True), []
    for job in (job for job in jobs if not job.is_new):
        with suppress(MemreelError):
            prepared = runner.prepare(job)
            if prepared.is_finished():
                finished.append(job)
            prepared.memory.close_spare()
    return finished


def _announce(jobs: Sequence[Job], callbacks: Callbacks) -> None:
    # An empty folder for each run, by which one that is never started is missed later.
    for job in jobs:
        job.folder.mkdir(parents=True, exist_ok=True)
    callbacks.planned(jobs)


def _report(
    results: Iterable[JobResult], callbacks: Callbacks, jobs: Sequence[Job]
) -> list[JobResult]:
    reported = []
    for number, result in enumerate(results, start=1):
        reported.append(result)
        for warning in result.warnings:
            warn(warning)
        callbacks.job_ended(result, number, len(jobs))
    return reported


@contextmanager
def _recording_failure(result: JobResult) -> Iterator[None]:
    try:
        yield
    except (MemreelError, OSError) as error:
        result.error, result.busy = format_error(error), isinstance(error, BusyError)
        result.cause = format_error(explain(error.__cause__ or error))
    except Exception as error:
        result.error = format_error(explain(error))
