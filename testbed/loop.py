"""The closed loop: select, generate, save, observe."""

import os
import socket
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from stories.errors import MemreelError, counted
from stories.notices import inform, warn
from testbed.blame import could_pass, reworded
from testbed.contracts import (
    ContractError,
    Memory,
    MemoryHooks,
    Reference,
    Shot,
    StreamingGenerator,
    hooks_of,
)
from testbed.lock import BusyError
from testbed.records import RECOVERED, ShotRecord
from testbed.references import checked
from testbed.repair import kept_shot, mend
from testbed.run import FAILURES, clip_of
from testbed.shot_files import ShotMaker, Stopwatch, as_json, shot_of
from testbed.store import RunStore
from testbed.streaming import streamed_shot
from testbed.video import Clip


@dataclass
class Rollout:
    """Plays a run to its planned length, keeping every saved shot that is still intact."""

    maker: ShotMaker
    new_memory: Callable[[], Memory]
    retries: int = 2
    device: str = "cpu"
    on_shot: Callable[[ShotRecord], None] = lambda record: None
    _at: int = 0

    @property
    def store(self) -> RunStore:
        return self.maker.store

    def play(self) -> None:
        failures: Counter[int] = Counter()
        while True:
            try:
                # A retry is a resume with a new memory, so a failure leaves no trace in it.
                self._resume()
                return
            except BusyError:
                raise
            except Exception as error:
                self.store.note_failure(self._at, error)
                failures[self._at] += 1
                if isinstance(error, ContractError):
                    raise
                if failures[self._at] > self.retries or not could_pass(error):
                    raise self._gave_up(error, failures[self._at]) from error

    def _resume(self) -> None:
        store, planned = self.store, self.store.manifest.shots_planned
        if self._intact_until(0) == planned and "observe" in store.records[-1].timings:
            return
        with closing_memory(self.new_memory()) as memory:
            past: list[Clip] = []
            if isinstance(source := self.maker.source, StreamingGenerator):
                if store.records:
                    inform(f"{store.folder}: the generator plays the saved shots again first.")
                self._at = 0
                source.start(store.manifest.seed)
            while len(past) < planned:
                if not isinstance(source, StreamingGenerator):
                    self._catch_up(memory, past, self._intact_until(len(past)))
                if len(past) < planned:
                    self._make_shot(memory, past)

    def _make_shot(self, memory: Memory, past: list[Clip]) -> None:
        self._at = len(past)
        shot, manifest, watch = self._shot(len(past)), self.store.manifest, Stopwatch()
        with watch.timing("select"):
            selection = memory.select(shot, manifest.budget)
            references = checked(selection, past, manifest.budget, manifest.memory)
        make = streamed_shot if isinstance(self.maker.source, StreamingGenerator) else _kept_or_made
        record, kept = make(self.maker, shot, references, past, watch)
        past.append(clip_of(self.store.folder, record))
        state = None
        try:
            with watch.timing("observe"):
                memory.observe(shot, past[-1])
                state = self._state(memory)
        finally:
            # The clip is kept even if the memory chokes on it.
            timings = {k: v for k, v in record.timings.items() if k != "observe"} | watch.seconds
            ending = {"memory_state": state, "timings": timings}
            record = record.model_copy(update=ending if kept else ending | made_on(self.device))
            self.store.commit(record)
        if not kept:
            self.on_shot(record)

    def _catch_up(self, memory: Memory, past: list[Clip], until: int) -> None:
        """Bring the memory past saved shots, by restoring its state or by replaying them."""
        records = self.store.records[len(past) : until]
        past += [clip_of(self.store.folder, record) for record in records]
        with_state = [i for i, record in enumerate(records) if record.memory_state is not None]
        if with_state and restored(memory, records[with_state[-1]].memory_state):
            records = records[with_state[-1] + 1 :]
        for record in records:
            self._at = record.shot
            if "observe" not in record.timings:
                # No state was saved for this shot, so what select() changed must happen again.
                memory.select(self._shot(record.shot), self.store.manifest.budget)
            memory.observe(self._shot(record.shot), past[record.shot])
            if "observe" not in record.timings:
                timings = record.timings | {"observe": 0.0}
                amended = {"memory_state": self._state(memory), "timings": timings}
                self.store.commit(record.model_copy(update=amended))

    def _intact_until(self, start: int) -> int:
        records = self.store.records
        while start < len(records) and mend(self.maker, start):
            start += 1
        return start

    def _state(self, memory: Memory) -> Any:
        return state_of(memory, f"The state of memory {self.store.manifest.memory}")

    def _shot(self, index: int) -> Shot:
        return shot_of(self.store.story, index)

    def _gave_up(self, error: Exception, attempts: int) -> MemreelError:
        return reworded(
            f"Shot {self._at} failed {counted(attempts, 'time')}: {{}}. "
            f"See {self.store.folder / FAILURES}; the same command resumes from there.",
            error,
        )


def _kept_or_made(
    maker: ShotMaker,
    shot: Shot,
    references: Sequence[Reference],
    past: Sequence[Clip],
    watch: Stopwatch,
) -> tuple[ShotRecord, bool]:
    saved, folder = maker.store.saved, maker.store.folder
    kept = kept_shot(maker, shot.index, references, past)
    if not kept and (saved.candidate(shot.index) or shot.index in saved.spares):
        cause = "its references changed" if shot.index in saved.spares else "its files are damaged"
        warn(f"{folder}: shot {shot.index} is made again, since {cause}.")
    elif kept and RECOVERED in kept.flags:
        warn(f"{folder}: shot {shot.index} is kept, but its record was lost.")
    return kept or maker.make(shot, references, past, watch), bool(kept)


def made_on(device: str) -> dict[str, str]:
    return {"device": device, "worker": f"{socket.gethostname()}:{os.getpid()}"}


def state_of(memory: Memory, what: str) -> Any:
    hooks = hooks_of(memory, MemoryHooks)
    try:
        return as_json(hooks.state(), what) if callable(hooks.state) else None
    except (ContractError, TypeError) as error:
        if hooks.restore:
            raise
        # Without `restore` it only serves the report, which is not worth a run.
        return {"not saved": str(error)}


def restored(memory: Memory, state: Any) -> bool:
    """False if the memory must be replayed instead."""
    restore = hooks_of(memory, MemoryHooks).restore
    return callable(restore) and restore(as_json(state, "A saved state")) is not NotImplemented


@contextmanager
def closing_memory(memory: Memory) -> Iterator[Memory]:
    try:
        yield memory
    finally:
        if close := hooks_of(memory, MemoryHooks).close:
            close()
