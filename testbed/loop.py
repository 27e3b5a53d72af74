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
from testbed.shot_files import ShotMaker, as_json, shot_of
from testbed.stopwatch import Stopwatch
from testbed.store import RunStore
from testbed.streaming import streamed_shot
from testbed.video import Clip

#: Before a retry. Each further wait is three times as long.
FIRST_WAIT_SECONDS = 3.0
_LONGEST_WAIT_SECONDS = 300.0


@dataclass
class Rollout:
    """Plays a run to its planned length, keeping every saved shot that is still intact."""

    maker: ShotMaker
    new_memory: Callable[[], Memory]
    retries: int = 2
    device: str = "cpu"
    on_shot: Callable[[ShotRecord], None] = lambda record: None
    #: The digest of the memory's code.
    memory_code: str | None = None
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
                wait = FIRST_WAIT_SECONDS * 3 ** (failures[self._at] - 1)
                self.maker.turns.pause(min(wait, _LONGEST_WAIT_SECONDS))

    def _resume(self) -> None:
        store, planned = self.store, self.store.manifest.shots_planned
        if self._intact_until() == planned and "observe" in store.records[-1].timings:
            return
        with closing_memory(self.new_memory()) as memory:
            past: list[Clip] = []
            if isinstance(source := self.maker.source, StreamingGenerator):
                if store.records:
                    inform(f"{store.folder}: the generator plays the saved shots again first.")
                self._at = 0
                source.start(store.manifest.seed)
            else:
                self._catch_up(memory, past)
            while len(past) < planned:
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
        state = self._with_code(None)
        try:
            with watch.timing("observe"):
                memory.observe(shot, past[-1])
                state = self._state(memory)
        finally:
            # The clip is kept even if the memory chokes on it.
            timings = {k: v for k, v in record.timings.items() if k != "observe"} | watch.seconds
            ending = state | {"timings": timings}
            record = record.model_copy(update=ending if kept else ending | made_on(self.device))
            self.store.commit(record)
        if not kept:
            self.on_shot(record)

    def _catch_up(self, memory: Memory, past: list[Clip]) -> None:
        """Bring the memory past the intact shots, by its saved state or by playing them again."""
        records, budget = self.store.records[: self._intact_until()], self.store.manifest.budget
        past += [clip_of(self.store.folder, record) for record in records]
        first_code = next(iter(self.store.manifest.code.get("memory", ())), None)
        with_state = [
            record
            for record in records
            if record.memory_state is not None
            and (record.memory_code or first_code) == self.memory_code
        ]
        if with_state and restored(memory, with_state[-1].memory_state):
            records = records[with_state[-1].shot + 1 :]
        for record in records:
            self._at = record.shot
            list(memory.select(self._shot(record.shot), budget))
            memory.observe(self._shot(record.shot), past[record.shot])
            if "observe" not in record.timings:
                timings = {"timings": record.timings | {"observe": 0.0}}
                self.store.commit(record.model_copy(update=self._state(memory) | timings))

    def _intact_until(self) -> int:
        count = len(self.store.records)
        return next((index for index in range(count) if not mend(self.maker, index)), count)

    def _state(self, memory: Memory) -> dict[str, Any]:
        name = self.store.manifest.memory
        return self._with_code(state_of(memory, f"The state of memory {name}"))

    def _with_code(self, state: Any) -> dict[str, Any]:
        return {"memory_state": state, "memory_code": None if state is None else self.memory_code}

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
