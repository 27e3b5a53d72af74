"""Schedule which runs play concurrently, in this process and across `accelerate` ranks.

Runs overlap only if every component declares that it may. Ranks do not communicate: each takes the
next run that is not locked, and waits for the other ranks before it exits.
"""

import itertools
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from uuid import uuid4

from adapters.machine.devices import other_ranks
from adapters.plugins.isolation import plugins_share_state
from adapters.plugins.loader import encoders_wanted
from memreel.common.log import inform, warn
from memreel.config.build import nodes_in, plugin_of
from memreel.rollouts.callbacks import JobResult
from memreel.rollouts.factories import SharedGenerator
from memreel.rollouts.plan import Job
from testbed.disk.files import hash_json, read_lines
from testbed.disk.lock import FolderLock, lock_owner
from testbed.store.run import SHOTS

#: One renders, one is being saved, and one chooses its references.
_MAX_CONCURRENT_RUNS = 3
_LOOKAHEAD = 64
_RANKS = ".ranks"
_POLL_SECONDS = 0.5


class Scheduler:
    def __init__(self, jobs: Sequence[Job]) -> None:
        self.pending, self.playing = list(jobs), list[Job]()
        self._overlap_cache: dict[str, bool] = {}
        self._has_advised = len(jobs) < 2
        for job in {job.condition: job for job in jobs if job.config.concurrency > 1}.values():
            if not job.is_remote:
                warn("concurrency has no effect without keyframe=server or video=server.")
            elif parts := _parts_without_overlap(job):
                warn(f"{job.condition} goes run by run: its {parts[0]} lacks `overlaps = True`.")

    def next_job(self) -> Job | None:
        """Take a job that can start now, if there is one."""
        position = self._find_concurrent_job() if self.playing else 0
        if position is None:
            return None
        self.playing.append(self.pending.pop(position))
        return self.playing[-1]

    def is_alone(self, job: Job) -> bool:
        """Return whether the job is played on the main thread, with no concurrent job."""
        return len(self.playing) == 1 and not (self.pending and self._may_overlap(job))

    def ended(self, job: Job, result: JobResult) -> None:
        self.playing[:] = [other for other in self.playing if other is not job]
        if self._has_advised or not result.rendering_seconds or result.error:
            return
        if _could_overlap(job) and (parts := _parts_without_overlap(job)):
            self._has_advised = True
            idle = 1 - result.rendering_seconds / result.seconds
            names = " and ".join(f"{part} {getattr(job, part)}" for part in parts)
            inform(
                f"Runs go one at a time, and the generator waited {idle:.0%} of this one. To use "
                f"that time, give {names} `overlaps = True`, and test it with check-{parts[0]}."
            )

    def _may_overlap(self, job: Job) -> bool:
        key = hash_json([job.config.memory, job.config.generator, job.config.overlap])
        if key not in self._overlap_cache:
            self._overlap_cache[key] = may_overlap(job)
        return self._overlap_cache[key]

    def _find_concurrent_job(self) -> int | None:
        # Allow one extra for the last job, so that it is not left to play alone.
        limit = _MAX_CONCURRENT_RUNS + (1 if len(self.pending) == 1 else 0)
        if self.playing[0].is_remote:
            limit += self.playing[0].config.concurrency - 1
        if len(self.playing) >= limit or not _leaves_work_for_other_ranks(self.pending):
            return None
        generator_key = SharedGenerator.key_of(self.playing[0])
        candidates = itertools.takewhile(
            lambda job: self._may_overlap(job) and SharedGenerator.key_of(job) == generator_key,
            self.pending[:_LOOKAHEAD],
        )
        cells = [(job.story.id, job.config.seed) for job in candidates]
        # Runs of one story and seed would often wait for the same shot.
        active_cells = {(job.story.id, job.config.seed) for job in self.playing}
        return next(
            (i for i, cell in enumerate(cells) if cell not in active_cells), 0 if cells else None
        )


def may_overlap(job: Job) -> bool:
    return not _parts_without_overlap(job) and _could_overlap(job)


def _parts_without_overlap(job: Job) -> list[str]:
    return [
        part
        for part in ("memory", "generator")
        if not all(plugin_of(node).overlaps for node in nodes_in(job.config.part(part)))
    ]


def _could_overlap(job: Job) -> bool:
    """Return whether the job could overlap with others, whatever its components declare."""
    if not job.config.overlap or job.plays_footage or job.is_streaming:
        return False
    # The stack's encoders are shared with the memory.
    if any(encoders_wanted(node["_target_"]) for node in nodes_in(job.config.generator)):
        return False
    return not plugins_share_state()


def _leaves_work_for_other_ranks(pending: Sequence[Job]) -> bool:
    """Return whether taking another run would leave one for every other rank."""
    if not other_ranks():
        return True
    unclaimed = (
        job
        for job in reversed(pending)
        if not lock_owner(job.folder) and len(read_lines(job.folder / SHOTS)) < job.shots
    )
    return next(islice(unclaimed, other_ranks(), None), None) is not None


def wait_for_unfinished(jobs: list[Job], is_unfinished: Callable[[Job], bool]) -> list[Job]:
    """Wait for runs that others are writing, and return the first that are left unfinished.

    The result also includes those still being written, so that the caller waits for them again.
    """
    if jobs:
        inform("This rank is done, and waits in case another leaves a run unfinished.")
    while jobs:
        released = [job for job in jobs if not lock_owner(job.folder)]
        jobs = [job for job in jobs if job not in released]
        if unfinished := [job for job in released if is_unfinished(job)]:
            return unfinished + jobs
        time.sleep(_POLL_SECONDS)
    return []


@contextmanager
def rank_barrier(out: Path) -> Iterator[None]:
    """Wait for the other ranks at the end, since the launcher stops all once one has failed."""
    if not other_ranks():
        yield
        return
    launch_id = hash_json([os.environ.get(key) for key in ("MASTER_ADDR", "MASTER_PORT")])[:8]
    try:
        with FolderLock(out / _RANKS, f"{launch_id}-{uuid4().hex}"):
            yield
    except Exception:
        _wait_for_ranks(out / _RANKS, launch_id)
        raise
    _wait_for_ranks(out / _RANKS, launch_id)


def _wait_for_ranks(folder: Path, launch_id: str) -> None:
    def any_rank_running() -> bool:
        return any(lock_owner(folder, path.name) for path in folder.glob(f"{launch_id}-*"))

    if any_rank_running():
        inform("This rank is done, and waits for the others.")
    while any_rank_running():
        time.sleep(_POLL_SECONDS)
