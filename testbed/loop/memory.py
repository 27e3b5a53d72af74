"""Drive a memory through a run: select, observe, save and restore state, and enforce capacity.

A memory sees given pictures as its first shots, so it needs no special case for them. A run gives
them negative indices instead, so that its shots keep their indices and seeds. Only this module
converts between the two.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from memreel.common.errors import ContractError
from stories.story import GivenPicture, Story
from testbed.contracts import (
    Given,
    Memory,
    MemoryHooks,
    Reference,
    Selection,
    Shot,
    as_json,
    hooks_of,
)
from testbed.loop.inputs import shot_of
from testbed.loop.references import validate_references
from testbed.store.records import Manifest, ShotRecord
from testbed.store.run import clip_of, given_clips
from testbed.video.decode import STILL_WIDTH, Clip


class MemoryRunner:
    def __init__(self, memory: Memory, manifest: Manifest, folder: Path, story: Story) -> None:
        self._memory, self._manifest, self._folder, self._story = memory, manifest, folder, story
        #: The clips that a reference can point to, by the run's shot index.
        self.past = given_clips(folder, story)
        self._offset = len(self.past)
        self._unseen_pictures = story.given
        self._records: dict[int, ShotRecord] = {}
        self._guard: CapacityGuard | None = None
        if manifest.capacity is not None:
            self._guard = CapacityGuard(memory, manifest.memory, manifest.capacity, self._offset)
            self._guard.update([], 0)

    @property
    def held_bytes(self) -> int | None:
        """The size of the kept stills, or None if the memory has no capacity."""
        return self._guard.bytes if self._guard else None

    def select(self, index: int, budget: int | None = None) -> Selection:
        """Return the validated selection for the next unobserved shot."""
        self._observe_given_pictures()
        budget = self._manifest.budget if budget is None else budget
        selection = self._memory.select(shot := self._shot(index), budget)
        past = [*self.past.values()]
        validated = validate_references(
            selection, past, budget, self._manifest.memory, self._offset
        )
        if self._guard:
            self._guard.check(validated)
        if shot.continues and self._manifest.declared.continues_without_references:
            return Selection([], validated.text)
        renumbered = (replace(r, shot=r.shot - self._offset) for r in validated)
        # A refused shot's prompt is part of the story, but its clip shows nothing.
        usable = [r for r in renumbered if r.shot < 0 or not self._records[r.shot].is_refused]
        return Selection(usable, validated.text)

    def observe(self, record: ShotRecord) -> None:
        self._register_shot(record)
        self._observe(self._shot(record.shot), self.past[record.shot])

    def restore(self, records: Sequence[ShotRecord]) -> bool:
        """Restore the last record's state. Return False if the shots must be replayed."""
        if not restore_state(self._memory, records[-1].memory_state):
            return False
        self._unseen_pictures = {}
        for record in records:
            self._register_shot(record)
        if self._guard:
            self._guard.update([*self.past.values()], 0)
        return True

    def state(self) -> Any:
        return dump_state(self._memory, f"The state of memory {self._manifest.memory}")

    def _observe(self, shot: Shot, clip: Clip) -> None:
        self._memory.observe(shot, clip)
        if self._guard:
            self._guard.update([*self.past.values()][: shot.index + 1], shot.index)

    def _register_shot(self, record: ShotRecord) -> None:
        self.past[record.shot] = clip_of(self._folder, record)
        self._records[record.shot] = record

    def _shot(self, index: int) -> Shot:
        shot = shot_of(self._folder, self._story, index, self._records.get(index - 1))
        return replace(shot, index=index + self._offset)

    def _observe_given_pictures(self) -> None:
        pictures, self._unseen_pictures = self._unseen_pictures, {}
        for index, picture in pictures.items():
            clip = self.past[index]
            shot = replace(_given_shot(picture, index + self._offset), duration=clip.duration)
            # A memory may rely on a `select` call before each `observe`.
            list(self._memory.select(shot, self._manifest.budget))
            self._observe(shot, clip)


def shots_as_text(story: Story) -> list[Shot]:
    """Return a story's shots as a memory is shown them, given pictures first, without a camera."""
    given = [_given_shot(picture, index) for index, picture in enumerate(story.given.values())]
    prompts = enumerate(story.prompts, start=len(given))
    return [*given, *(Shot(index, p.text, p.duration, cast=p.cast) for index, p in prompts)]


def _given_shot(picture: GivenPicture, index: int) -> Shot:
    return Shot(index, picture.prompt, given=Given(picture.name, picture.look, picture.kind))


class CapacityGuard:
    """Enforces a memory's capacity. Uses the memory's shot indices, with given pictures first."""

    def __init__(self, memory: Memory, name: str, capacity: int, given_count: int) -> None:
        check_can_be_bounded(memory, name)
        self._keep, self._name = hooks_of(memory, MemoryHooks).keep, name
        self._capacity, self._given_count = capacity, given_count
        self._stills: set[tuple[int, float]] = set()
        #: The size of the kept stills as RGB pixels, at the width that the generator receives.
        self.bytes = 0

    def update(self, past: Sequence[Clip], first_new: int) -> None:
        """Call `keep` and validate the result. New stills must be from shot `first_new` on."""
        assert self._keep is not None
        reported = list(self._keep(self._capacity))
        validated = validate_references(
            reported, past, len(reported), self._name, self._given_count, "keep"
        )
        stills = {(reference.shot, reference.seconds) for reference in validated}
        if len(stills) > self._capacity:
            raise self._contract_error(
                f"keeps {len(stills)} stills, over its capacity of {self._capacity}"
            )
        if readded := [still for still in stills - self._stills if still[0] < first_new]:
            shot, seconds = min(readded)
            problem = f"took back {seconds:g} s of shot {shot}, which it had not kept"
            raise self._contract_error(problem)
        self._stills, sizes = stills, (past[shot].size for shot, _ in stills)
        self.bytes = sum(3 * STILL_WIDTH * round(STILL_WIDTH * h / w) for w, h in sizes)

    def check(self, references: Sequence[Reference]) -> None:
        for reference in references:
            if (reference.shot, reference.seconds) not in self._stills:
                location = f"{reference.seconds:g} s of shot {reference.shot}"
                raise self._contract_error(f"selected {location}, which it has not kept")

    def _contract_error(self, problem: str) -> ContractError:
        return ContractError(f"Memory {self._name} {problem}. Fix its keep() or its select().")


def check_can_be_bounded(memory: object, name: str) -> None:
    if not callable(hooks_of(memory, MemoryHooks).keep):
        raise ContractError(
            f"Memory {name} cannot say what it keeps, so capacity= cannot bound it. Give it "
            "keep(capacity), or build it on HistoryMemory."
        )


def dump_state(memory: Memory, label: str) -> Any:
    hooks = hooks_of(memory, MemoryHooks)
    try:
        return as_json(hooks.state(), label) if callable(hooks.state) else None
    except (ContractError, TypeError) as error:
        if hooks.restore:
            raise
        # Without `restore`, only the report uses the state, so do not fail the run.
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
