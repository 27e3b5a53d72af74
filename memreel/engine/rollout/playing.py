"""Play a sweep's jobs, here or through a launcher."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial

from analysis.judges.verdicts import refresh_verdicts
from memreel.engine.config.overrides import Axis
from memreel.engine.config.trust import note_as_own
from memreel.engine.rollout.launchers import launch, refuse_live_classes
from memreel.engine.rollout.listener import Listener, Outcome
from memreel.engine.rollout.pairing_warnings import warn_of_unpairable
from memreel.engine.rollout.planning import Job
from memreel.engine.rollout.ranks import until_all_ranks_end
from memreel.engine.rollout.runner import JobRunner, finished, play_batch
from stories.errors import MemreelError
from stories.notices import warn
from testbed import find_runs


def roll_out(
    jobs: Sequence[Job], launcher: Sequence[Axis], listener: Listener, config_dir: str | None
) -> list[Outcome]:
    """Play the jobs here, or through the Hydra launcher whose settings `launcher` holds."""
    warn_of_unpairable(jobs)
    for config in {id(job.config): job.config for job in jobs}.values():
        note_as_own(dict(config))
    outcomes = _played(jobs, launcher, listener, config_dir)
    # The study's earlier replays must not keep verdicts that their source has since corrected.
    for out in {job.out for job in jobs if job.replays}:
        with suppress(MemreelError):
            refresh_verdicts(find_runs(out))
    return outcomes


def _played(
    jobs: Sequence[Job], launcher: Sequence[Axis], listener: Listener, config_dir: str | None
) -> list[Outcome]:
    if launcher:
        for job in jobs:
            refuse_live_classes(dict(job.config))
        work = partial(play_batch, listener.elsewhere())
        _begin(jobs, listener)
        done = finished(jobs)
        folders = {job.folder for job in done}
        pending, per_job = (
            [j for j in jobs if j.folder not in folders],
            jobs[0].config.runs_per_job,
        )
        results = [*JobRunner(done, listener, inspecting=True).play()]
        results += launch(work, pending, launcher, jobs[0].out, per_job, config_dir)
        return _told(results, listener, len(jobs))
    runner = JobRunner(jobs, listener)
    runner.check()
    _begin(jobs, listener)
    with until_all_ranks_end(jobs[0].out):
        return _told(runner.play(), listener, len(jobs))


def _told(results: Iterable[Outcome], listener: Listener, total: int) -> list[Outcome]:
    outcomes = []
    for number, outcome in enumerate(results, start=1):
        outcomes.append(outcome)
        for warning in outcome.warnings:
            warn(warning)
        listener.job_ended(outcome, number, total)
    return outcomes


def _begin(jobs: Sequence[Job], listener: Listener) -> None:
    # An empty folder for each run, by which one that is never started is missed later.
    for job in jobs:
        job.folder.mkdir(parents=True, exist_ok=True)
    listener.planned(jobs)
