"""The closed loop: select, generate, save, observe."""

import os
import socket
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from memreel.common.errors import (
    ContractError,
    MemreelError,
    RenderLimitError,
    is_retryable,
    pluralise,
    wrap_error,
)
from memreel.common.log import inform
from testbed.contracts import Memory, StreamingGenerator
from testbed.disk.lock import BusyError
from testbed.loop.memory import MemoryRunner, closing_memory
from testbed.loop.repair import recover_shot, repair_images
from testbed.loop.shots import ShotMaker
from testbed.loop.stopwatch import Stopwatch
from testbed.store.records import ShotRecord
from testbed.store.run import FAILURES
from testbed.store.writer import RunStore

#: The backoff before the first retry. It triples with each further retry.
FIRST_WAIT_SECONDS = 3.0
_MAX_WAIT_SECONDS = 300.0


@dataclass
class Rollout:
    """Plays a run to its planned length, keeping every saved shot that is still intact."""

    maker: ShotMaker
    new_memory: Callable[[], Memory]
    retries: int = 2
    device: str = "cpu"
    on_shot: Callable[[ShotRecord], None] = lambda record: None
    #: The hash of the memory's code.
    memory_code: str | None = None
    #: Raises `DeviceLostError` if the GPU no longer works, so that no retry is spent on it.
    check_device: Callable[[], None] = lambda: None
    #: Wraps each render to record what the generator imports before the shot is committed.
    watch_imports: Callable[[], AbstractContextManager[object]] = nullcontext
    _current_shot: int = 0

    @property
    def store(self) -> RunStore:
        return self.maker.store

    def play(self) -> None:
        failures: Counter[int] = Counter()
        while True:
            try:
                # A retry is a resume with a new memory, so a failure cannot corrupt its state.
                self._play_remaining()
                return
            except (BusyError, RenderLimitError):
                raise
            except Exception as error:
                self.store.note_failure(self._current_shot, error)
                self.check_device()
                failures[self._current_shot] += 1
                if isinstance(error, ContractError):
                    raise
                if failures[self._current_shot] > self.retries or not is_retryable(error):
                    raise self._final_error(error, failures[self._current_shot]) from error
                wait = FIRST_WAIT_SECONDS * 3 ** (failures[self._current_shot] - 1)
                self.maker.render_queue.pause(min(wait, _MAX_WAIT_SECONDS))

    def _play_remaining(self) -> None:
        store, planned = self.store, self.store.manifest.shots_planned
        if self._repair_saved_shots() == planned and store.records[-1].was_observed:
            return
        with closing_memory(self.new_memory()) as memory:
            runner, start = MemoryRunner(memory, store.manifest, store.folder, store.story), 0
            if isinstance(source := self.maker.source, StreamingGenerator):
                if store.records:
                    inform(f"{store.folder}: replaying the saved shots to restore generator state.")
                self._current_shot = 0
                source.start(store.manifest.seed)
            else:
                start = self._catch_up(runner)
            for index in range(start, planned):
                self._play_shot(runner, index)

    def _play_shot(self, memory: MemoryRunner, index: int) -> None:
        """Select, generate, save and observe."""
        self._current_shot = index
        maker, stopwatch = self.maker, Stopwatch()

        with stopwatch.timing("select"):
            selection = memory.select(index)
        inputs = maker.cut_inputs(index, selection, memory.past, stopwatch)

        record, rendering = None, None
        if index < self.store.saved.count:
            with self.watch_imports():
                record, rendering = recover_shot(maker, inputs, stopwatch)
        is_new = record is None
        if record is None:
            with maker.claim(inputs) as cached, self.watch_imports():
                clip = rendering or cached or maker.generate(inputs, stopwatch)
                record = maker.save(inputs, clip, stopwatch).model_copy(
                    update=worker_fields(self.device)
                )

        state = self._state_fields(None)
        try:
            with stopwatch.timing("observe"):
                memory.observe(record)
                state = self._state_fields(memory.state()) | {"held_bytes": memory.held_bytes}
        finally:
            # Commit the clip even if `observe` raises.
            saved_timings = {stage: s for stage, s in record.timings.items() if stage != "observe"}
            record = record.model_copy(
                update=state | {"timings": stopwatch.seconds | saved_timings}
            )
            self.store.commit(record)
            maker.drop_receipts(inputs)
        if is_new:
            self.on_shot(record)

    def _catch_up(self, memory: MemoryRunner) -> int:
        """Restore or replay the memory through the intact shots, and return their count."""
        records = self.store.records[: self._repair_saved_shots()]
        first_code = next(iter(self.store.manifest.code.get("memory", ())), None)
        checkpoints = [
            record
            for record in records
            if record.memory_state is not None
            and (record.memory_code or first_code) == self.memory_code
        ]
        restored_count = checkpoints[-1].shot + 1 if checkpoints else 0
        is_restored = restored_count and memory.restore(records[:restored_count])
        for record in records[restored_count if is_restored else 0 :]:
            self._current_shot = record.shot
            memory.select(record.shot)
            memory.observe(record)
            if not record.was_observed:
                observed_fields = {
                    "timings": record.timings | {"observe": 0.0},
                    "held_bytes": memory.held_bytes,
                }
                self.store.commit(
                    record.model_copy(update=self._state_fields(memory.state()) | observed_fields)
                )
        return len(records)

    def _repair_saved_shots(self) -> int:
        """Repair shots in order, and return how many precede the first beyond repair."""
        count = len(self.store.records)
        return next(
            (index for index in range(count) if not repair_images(self.maker, index)), count
        )

    def _state_fields(self, state: Any) -> dict[str, Any]:
        return {"memory_state": state, "memory_code": None if state is None else self.memory_code}

    def _final_error(self, error: Exception, attempts: int) -> MemreelError:
        return wrap_error(
            f"Shot {self._current_shot} failed {pluralise(attempts, 'time')}: {{}}. "
            f"See {self.store.folder / FAILURES}; the same command resumes from there.",
            error,
        )


def worker_fields(device: str) -> dict[str, str]:
    return {"device": device, "worker": f"{socket.gethostname()}:{os.getpid()}"}
