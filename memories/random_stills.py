"""A control: references that have nothing to do with the prompt."""

import hashlib
import random

from memories.history.stills import HistoryMemory
from testbed import Reference, Shot


class RandomStills(HistoryMemory):
    """Shuffles all stills, seeded by the prompt and the elapsed time, never by the run's seed."""

    overlaps = True

    def select(self, shot: Shot, budget: int) -> list[Reference]:
        elapsed = 0.0
        # Not sum(), whose rounding changed in Python 3.12 and would change the seed.
        for segment in self.history.segments:
            elapsed += segment.clip.duration
        seed_bytes = hashlib.sha256(f"0:{shot.prompt}:{elapsed}".encode()).digest()
        stills = list(self.history.stills)
        random.Random(int.from_bytes(seed_bytes[:8], "big")).shuffle(stills)
        return stills[:budget]
