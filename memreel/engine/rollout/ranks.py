"""The processes of `accelerate launch`. They never talk: each takes the next run that is free."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from uuid import uuid4

from memreel.engine.rollout.planning import Job
from stories.notices import inform
from testbed.disk.files import json_digest, read_lines
from testbed.disk.lock import FolderLock, holder
from testbed.store.run import SHOTS

_RANKS = ".ranks"
_POLL_SECONDS = 0.5


def other_ranks() -> int:
    return int(os.environ.get("WORLD_SIZE", "1")) - 1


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
    launch = json_digest([os.environ.get(key) for key in ("MASTER_ADDR", "MASTER_PORT")])[:8]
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
