"""The paper's Seg+uniform."""

from dataclasses import replace

from memories.shortlist import ShortlistMemory
from testbed import Reference, Shot


class SegUniform(ShortlistMemory):
    """The shortlist's stills, by segment rank and then by time."""

    overlaps = True

    def select(self, shot: Shot, budget: int) -> list[Reference]:
        slots = self._best_slots(shot.prompt, budget, lambda segment: len(segment.stills))
        return [replace(slot.segment.stills[slot.position], score=slot.score) for slot in slots]
