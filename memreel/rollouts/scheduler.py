"""Decides which runs play at the same time, in this process and across `accelerate` ranks.

Runs overlap only if every component declares that it may. Ranks never talk: each takes the next
run that is not locked.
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
from testbed.disk.lock import FolderLock, holder
from testbed.store.run import SHOTS

#: One renders, one is being saved, and one chooses its references.
_AT_ONCE = 3
_LOOKAHEAD = 64
_RANKS = ".ranks"
_POLL_SECONDS = 0.5


class Scheduler:
    def __init__(self, jobs: Sequence[Job]) -> None:
        self.pending, self.playing = list(jobs), list[Job]()
        self._overlapping: dict[str, bool] = {}
        self._has_advised = len(jobs) < 2
        for job in {job.condition: job for job in jobs if job.config.concurrency > 1}.values():
            if not job.is_remote:
                warn("concurrency has no effect without keyframe=server or video=server.")
            elif parts := _undeclared(job):
                warn(f"{job.condition} goes run by run: its {parts[0]} lacks `overlaps = True`.")

    def next_job(self) -> Job | None:
        """Take a job that can start now, if there is one."""
        position = self._beside_others() if self.playing else 0
        if position is None:
            return None
        self.playing.append(self.pending.pop(position))
        return self.playing[-1]

    def is_alone(self, job: Job) -> bool:
        """Return whether the job is played on the main thread, with nothing beside it."""
        return len(self.playing) == 1 and not (self.pending and self._may_overlap(job))

    def ended(self, job: Job, result: JobResult) -> None:
        self.playing[:] = [other for other in self.playing if other is not job]
        if self._has_advised or not result.rendering_seconds or result.error:
            return
        if _could_overlap(job) and (parts := _undeclared(job)):
            self._has_advised = True
            idle = 1 - result.rendering_seconds / result.seconds
            names = " and ".join(f"{part} {getattr(job, part)}" for part in parts)
            inform(
                f"Runs go one at a time, and the generator waited {idle:.0%} of this one. To use "
                f"that time, give {names} `overlaps = True`, and test it with check-{parts[0]}."
            )

    def _may_overlap(self, job: Job) -> bool:
        key = hash_json([job.config.memory, job.config.generator, job.config.overlap])
        if key not in self._overlapping:
            self._overlapping[key] = may_overlap(job)
        return self._overlapping[key]

    def _beside_others(self) -> int | None:
        # The last job joins in, so that it is not left to play alone.
        most = _AT_ONCE + (len(self.pending) == 1)
        if self.playing[0].is_remote:
            most += self.playing[0].config.concurrency - 1
        if len(self.playing) >= most or not is_enough_left_for_others(self.pending):
            return None
        generator = SharedGenerator.key_of(self.playing[0])
        near = itertools.takewhile(
            lambda job: self._may_overlap(job) and SharedGenerator.key_of(job) == generator,
            self.pending[:_LOOKAHEAD],
        )
        cells = [(job.story.id, job.config.seed) for job in near]
        # Runs of one story and seed would often wait for the same shot.
        taken = {(job.story.id, job.config.seed) for job in self.playing}
        return next((i for i, cell in enumerate(cells) if cell not in taken), 0 if cells else None)


def may_overlap(job: Job) -> bool:
    return not _undeclared(job) and _could_overlap(job)


def _undeclared(job: Job) -> list[str]:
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


def is_enough_left_for_others(pending: Sequence[Job]) -> bool:
    """Return whether taking another run would leave one for every other rank."""
    if not other_ranks():
        return True
    free = (
        job
        for job in reversed(pending)
        if not holder(job.folder) and len(read_lines(job.folder / SHOTS)) < job.shots
    )
    return next(islice(free, other_ranks(), None), None) is not None


def left_by_others(jobs: list[Job], is_unfinished: Callable[[Job], bool]) -> list[Job]:
    """Wait for runs that others are writing, and return the first that are left unfinished.

    Those that are still being written come along, to be waited for again.
    """
    if jobs:
        inform("This rank is done, and waits in case another leaves a run unfinished.")
    while jobs:
        released = [job for job in jobs if not holder(job.folder)]
        jobs = [job for job in jobs if job not in released]
        if unfinished := [job for job in released if is_unfinished(job)]:
            return unfinished + jobs
        time.sleep(_POLL_SECONDS)
    return []


@contextmanager
def until_all_ranks_end(out: Path) -> Iterator[None]:
    """Wait for the other ranks at the end, since the launcher stops all once one has failed."""
    if not other_ranks():
        yield
        return
    launch = hash_json([os.environ.get(key) for key in ("MASTER_ADDR", "MASTER_PORT")])[:8]
    try:
        with FolderLock(out / _RANKS, f"{launch}-{uuid4().hex}"):
            yield
    except Exception:
        _wait_for_others(out / _RANKS, launch)
        raise
    _wait_for_others(out / _RANKS, launch)


def _wait_for_others(folder: Path, launch: str) -> None:
    def are_at_work() -> bool:
        return any(holder(folder, path.name) for path in folder.glob(f"{launch}-*"))

    if are_at_work():
        inform("This rank is done, and waits for the others.")
    while are_at_work():
        time.sleep(_POLL_SECONDS)
