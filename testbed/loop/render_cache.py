"""A cache of rendered shots, keyed by generator, prompt, seed and references."""

import hashlib
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from memreel.common.errors import MemreelError
from testbed.loop.inputs import saved_key
from testbed.loop.render_queue import RenderQueue
from testbed.store.records import Manifest, ShotRecord
from testbed.store.run import SHOTS, Run


@dataclass(frozen=True)
class CachedShot:
    record: ShotRecord
    clip: bytes
    keyframe: bytes | None


class RenderCache:
    """The shots that one generator has rendered in a study, by cache key.

    `accepts` says whether a saved run had the same generator. Without it, the cache holds only
    what this instance rendered.
    """

    def __init__(self, study: Path, accepts: Callable[[Manifest], bool] | None) -> None:
        self.study, self._accepts = study, accepts
        self._shots: dict[str, dict[Path, ShotRecord]] = defaultdict(dict)
        #: The size of each `shots.jsonl` when it was last read.
        self._log_sizes: dict[str, int] = {}
        self._in_progress: dict[str, threading.Event] = {}

    def refresh(self, folder: Path) -> None:
        """Read other processes' shots: the whole study once, then the runs paired with this one."""
        if not (self._accepts and self.study.is_dir()):
            return
        if not self._log_sizes:
            logs = [str(log) for log in self.study.glob(f"*/*/seed_*/{SHOTS}")]
        else:
            story, seed = folder.parts[-2:]
            logs = [f"{entry.path}/{story}/{seed}/{SHOTS}" for entry in os.scandir(self.study)]
        for log in filter(os.path.isfile, logs):
            with suppress(MemreelError, OSError):
                self._read_log(log)

    def add(self, folder: Path, record: ShotRecord) -> None:
        # A black or frozen clip may be a transient fault, so do not cache it.
        if not record.flags:
            slim = record.model_copy(update={"memory_state": None})
            self._shots[saved_key(record, record.sha256)][folder] = slim

    @contextmanager
    def claim(self, key: str, render_queue: RenderQueue) -> Iterator[CachedShot | None]:
        """Yield the cached shot, or None. Other runs that claim the same key wait."""
        while done := self._in_progress.get(key):
            with render_queue.unlocked():
                done.wait()
        self._in_progress[key] = threading.Event()
        try:
            yield self._load(key)
        finally:
            self._in_progress.pop(key).set()

    def _load(self, key: str) -> CachedShot | None:
        for folder, record in self._shots.get(key, {}).items():
            with suppress(OSError):
                names = [record.clip, *filter(None, [record.keyframe])]
                contents = {name: (folder / name).read_bytes() for name in names}
                if all(
                    hashlib.sha256(contents[n]).hexdigest() == record.sha256[n] for n in contents
                ):
                    return CachedShot(
                        record, contents[record.clip], contents.get(record.keyframe or "")
                    )
        return None

    def _read_log(self, log: str) -> None:
        if self._log_sizes.get(log) != (size := os.stat(log).st_size):  # noqa: PTH116 (hot path)
            self._log_sizes[log], run = size, Run(Path(log).parent)
            if self._accepts and self._accepts(run.manifest) and not run.manifest.changes:
                for record in run.records:
                    self.add(run.folder, record)
