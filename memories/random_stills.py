"""A control: references that have nothing to do with the prompt."""

import hashlib
import random

from memories.history.stills import HistoryMemory
from testbed import Reference, Shot


class RandomStills(HistoryMemory):
    """A shuffle of all stills, seeded by the prompt and the clock, never by the run's seed."""

    overlaps = True

    def select(self, shot: Shot, budget: int) -> list[Reference]:
        clock = 0.0
        # Not sum(), whose rounding changed in Python 3.12 and would change the seed.
        for segment in self.history.segments:
            clock += segment.clip.duration
        digest = hashlib.sha256(f"0:{shot.prompt}:{clock}".encode()).digest()
        stills = list(self.history.stills)
        random.Random(int.from_bytes(digest[:8], "big")).shuffle(stills)
        return stills[:budget]
