"""Playing a run's shots to a memory, and checking what it selects.

To a memory, given pictures are the first shots, so it needs to know nothing of them. A run numbers
them below 0 instead, so that its shots keep their numbers and seeds. Only this file converts.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from memreel.common.errors import ContractError
from stories.story import Story
from testbed.contracts import Given, Memory, MemoryHooks, Reference, Shot, as_json, hooks_of
from testbed.loop.inputs import shot_of
from testbed.loop.references import validate_references
from testbed.store.records import Manifest, ShotRecord
from testbed.store.run import clip_of, given_clips
from testbed.video.decode import STILL_WIDTH, Clip


class MemoryRunner:
    def __init__(self, memory: Memory, manifest: Manifest, folder: Path, story: Story) -> None:
        self._memory, self._manifest, self._folder, self._story = memory, manifest, folder, story
        #: The clips that a reference can point to, by the run's numbers.
        self.past = given_clips(folder, story)
        self._offset = len(self.past)
        self._unseen_pictures = story.given
        self._refused: set[int] = set()
        self._kept: KeptStills | None = None
        if manifest.capacity is not None:
            self._kept = KeptStills(memory, manifest.memory, manifest.capacity, self._offset)
            self._kept.update([], 0)

    @property
    def held_bytes(self) -> int | None:
        """Known only of a bounded memory."""
        return self._kept.bytes if self._kept else None

    def select(self, index: int, budget: int | None = None) -> list[Reference]:
        """Return the references for the shot after those that it has observed."""
        self._show_pictures()
        budget = self._manifest.budget if budget is None else budget
        selection = self._memory.select(self._shot(index), budget)
        past = [*self.past.values()]
        checked = validate_references(selection, past, budget, self._manifest.memory, self._offset)
        if self._kept:
            self._kept.check(checked)
        in_the_run = (replace(r, shot=r.shot - self._offset) for r in checked)
        # A refused shot's prompt is part of the story, but its clip shows nothing.
        return [reference for reference in in_the_run if reference.shot not in self._refused]

    def observe(self, record: ShotRecord) -> None:
        self._note(record)
        self._observe(self._shot(record.shot), self.past[record.shot])

    def restore(self, records: Sequence[ShotRecord]) -> bool:
        """Take up the state that the last of these saved. False if they must be played instead."""
        if not restore_state(self._memory, records[-1].memory_state):
            return False
        self._unseen_pictures = {}
        for record in records:
            self._note(record)
        if self._kept:
            self._kept.update([*self.past.values()], 0)
        return True

    def state(self) -> Any:
        return state_of(self._memory, f"The state of memory {self._manifest.memory}")

    def _observe(self, shot: Shot, clip: Clip) -> None:
        self._memory.observe(shot, clip)
        if self._kept:
            self._kept.update([*self.past.values()][: shot.index + 1], shot.index)

    def _note(self, record: ShotRecord) -> None:
        self.past[record.shot] = clip_of(self._folder, record)
        if record.is_refused:
            self._refused.add(record.shot)

    def _shot(self, index: int) -> Shot:
        return replace(shot_of(self._folder, self._story, index), index=index + self._offset)

    def _show_pictures(self) -> None:
        pictures, self._unseen_pictures = self._unseen_pictures, {}
        for index, picture in pictures.items():
            clip, given = self.past[index], Given(picture.name, picture.look, picture.kind)
            shot = Shot(index + self._offset, picture.prompt, clip.duration, given)
            # A memory may count on being asked before each shot that it observes.
            list(self._memory.select(shot, self._manifest.budget))
            self._observe(shot, clip)


def state_of(memory: Memory, what: str) -> Any:
    hooks = hooks_of(memory, MemoryHooks)
    try:
        return as_json(hooks.state(), what) if callable(hooks.state) else None
    except (ContractError, TypeError) as error:
        if hooks.restore:
            raise
        # Without `restore` it only serves the report, which is not worth a run.
        return {"not saved": str(error)}


def restore_state(memory: Memory, state: Any) -> bool:
    """Restore a memory's state, or return False if it must be replayed instead."""
    restore = hooks_of(memory, MemoryHooks).restore
    return callable(restore) and restore(as_json(state, "A saved state")) is not NotImplemented


@contextmanager
def closing_memory(memory: Memory) -> Iterator[Memory]:
    try:
        yield memory
    finally:
        if close := hooks_of(memory, MemoryHooks).close:
            close()


def check_can_be_bounded(memory: object, name: str) -> None:
    if not callable(hooks_of(memory, MemoryHooks).keep):
        raise ContractError(
            f"Memory {name} cannot say what it keeps, so capacity= cannot bound it. Give it "
            "keep(capacity), or build it on HistoryMemory."
        )


class KeptStills:
    """Holds a memory to its capacity. Shots are numbered as it does, given pictures first."""

    def __init__(self, memory: Memory, name: str, capacity: int, pictures: int) -> None:
        check_can_be_bounded(memory, name)
        self._keep, self._name = hooks_of(memory, MemoryHooks).keep, name
        self._capacity, self._pictures = capacity, pictures
        self._kept: set[tuple[int, float]] = set()
        #: Of the kept stills, as RGB pixels at the width at which they are handed over.
        self.bytes = 0

    def update(self, past: Sequence[Clip], first_new: int) -> None:
        """Ask what it keeps now. Only stills from shot `first_new` on may have been added."""
        assert self._keep is not None
        listed = list(self._keep(self._capacity))
        checked = validate_references(listed, past, len(listed), self._name, self._pictures, "keep")
        kept = {(reference.shot, reference.seconds) for reference in checked}
        if len(kept) > self._capacity:
            raise self._breach(f"keeps {len(kept)} stills, over its capacity of {self._capacity}")
        for shot, seconds in sorted(still for still in kept - self._kept if still[0] < first_new):
            raise self._breach(f"took back {seconds:g} s of shot {shot}, which it had not kept")
        self._kept, sizes = kept, (past[shot].size for shot, _ in kept)
        self.bytes = sum(3 * STILL_WIDTH * round(STILL_WIDTH * h / w) for w, h in sizes)

    def check(self, references: Sequence[Reference]) -> None:
        for reference in references:
            if (reference.shot, reference.seconds) not in self._kept:
                place = f"{reference.seconds:g} s of shot {reference.shot}"
                raise self._breach(f"selected {place}, which it has not kept")

    def _breach(self, what: str) -> ContractError:
        return ContractError(f"Memory {self._name} {what}. Fix its keep() or its select().")
