"""Playing many jobs in one process, with each generator built and each prompt encoded once."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from adapters.outside import start_afresh
from memreel.engine.company import Company
from memreel.engine.jobs import BuiltGenerator, Outcome, PreparedJob
from memreel.engine.listener import Listener
from memreel.engine.planning import Job
from stories.errors import MemreelError, counted, some
from stories.notices import warn, warnings_kept
from testbed.blame import explained, in_full
from testbed.files import json_digest
from testbed.lock import BusyError
from testbed.parts import Part
from testbed.reuse import RenderedShots
from testbed.turns import SharedTurns, Turns


class Worker:
    def __init__(self, jobs: Sequence[Job], listener: Listener, inspecting: bool = False) -> None:
        self._jobs, self._listener, self._inspecting = jobs, listener, inspecting
        self._generator: BuiltGenerator | None = None
        #: By generator: the prompts of the shots that are still to be made.
        self._prompts: dict[str, list[str]] = {}
        self._rendered: dict[Path, RenderedShots] = {}

    def prepared(self, job: Job) -> PreparedJob:
        if self._generator is None or self._generator.key != BuiltGenerator.key_of(job):
            # Two generators may not fit at once.
            self._generator = None
            self._generator = BuiltGenerator(job, self._inspecting)
        return PreparedJob(job, self._generator)

    def check(self) -> None:
        """Refuse every mistake that can be known before weights load, the cheapest first."""
        parts = self._parts_needed()
        for part in parts:
            part.check()
        for part in parts:
            part.fetch()

    def fetch(self) -> None:
        for part in self._parts_needed():
            part.fetch()

    def _parts_needed(self) -> list[Part]:
        needed, checked = {}, set()
        for job in self._jobs:
            # New runs that differ only in their seed need one check between them.
            kind = job.condition, job.story.id, job.out, job.shots, BuiltGenerator.key_of(job)
            is_new = not any(job.folder.glob("*"))
            if is_new and kind in checked:
                continue
            checked |= {kind} if is_new else set()
            prepared = self.prepared(job)
            plan = prepared.resumption()
            if lost := [shot for shot in plan.shots_to_make() if shot < len(plan.saved.records)]:
                warn(
                    f"{job} has lost {counted(len(lost), 'clip')}, to be made again: {some(lost)}."
                )
            if shots := plan.shots_to_make():
                needed[json_digest(job.config["memory"])] = prepared.memory.parts
                needed[prepared.generator.key] = prepared.generator.assembly.parts
                prompts = self._prompts.setdefault(prepared.generator.key, [])
                prompts += [job.story.prompts[shot].text for shot in shots]
        return [part for parts in needed.values() for part, _ in parts]

    def play(self) -> Iterator[Outcome]:
        """As each job ends. Its own failure is returned, so that the other jobs go on."""
        pending, company, ended = list(self._jobs), Company(self._jobs), list[Outcome]()

        def end(outcome: Outcome) -> None:
            company.playing = [pair for pair in company.playing if pair[1] is not outcome]
            ended.append(outcome)

        with SharedTurns() as turns:
            while pending or company.playing:
                position: int | None = 0
                if company.playing and self._generator:
                    position = company.newcomer(pending, self._generator)
                if position is None:
                    turns.serve()
                else:
                    job = pending.pop(position)
                    outcome = Outcome(str(job))
                    if company.playing or (pending and company.may_share(job)):
                        company.add(job, outcome)
                        with turns.alone():
                            play = self._ready(job, outcome, turns)
                        turns.start(play, partial(end, outcome))
                    else:
                        self._ready(job, outcome, Turns())()
                        end(outcome)
                while ended:
                    yield ended.pop(0)

    def _ready(self, job: Job, outcome: Outcome, turns: Turns) -> Callable[[], None]:
        """Loads what the job needs, and returns what plays it."""
        with _failing_into(outcome):
            prepared, earlier = self.prepared(job), None
            # Before the folder is touched, so that missing weights cannot cost an overwritten run.
            if prepared.resumption().shots_to_make():
                generator = prepared.generator
                generator.assembly.encode_ahead(self._prompts.get(generator.key, []))
                self._prompts.pop(generator.key, None)
                prepared.memory.load()
                generator.assembly.load()
                if job.config["reuse"] and not (job.plays_footage or job.is_streaming):
                    earlier = self._rendered.setdefault(job.out, RenderedShots(job.out))
                    earlier.catch_up(job.folder)
            return _failing_into(outcome)(
                partial(prepared.run, outcome, self._listener, turns, earlier)
            )
        return lambda: None


@contextmanager
def _failing_into(outcome: Outcome) -> Iterator[None]:
    try:
        yield
    except (MemreelError, OSError) as error:
        outcome.error, outcome.busy = in_full(error), isinstance(error, BusyError)
    except Exception as error:
        outcome.error = in_full(explained(error))


def play_batch(listener: Listener, jobs: Sequence[Job]) -> list[Outcome]:
    """A launcher's unit of work. It checks for itself: the submitting machine may have no GPU."""
    start_afresh()
    worker = Worker(jobs, listener)
    with warnings_kept() as warnings:
        try:
            worker.check()
            outcomes = list(worker.play())
        except MemreelError as error:
            outcomes = [Outcome(str(job), error=in_full(error)) for job in jobs]
    outcomes[0].warnings = warnings
    return outcomes


def finished(jobs: Sequence[Job]) -> list[Job]:
    """Those that need no GPU any more. Where this machine cannot tell, a job is not finished."""
    worker, found = Worker(jobs, Listener(), inspecting=True), []
    for job in (job for job in jobs if any(job.folder.glob("*"))):
        with suppress(MemreelError):
            found += [job] if worker.prepared(job).is_finished() else []
    return found
