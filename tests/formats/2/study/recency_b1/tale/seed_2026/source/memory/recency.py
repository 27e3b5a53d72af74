"""A control: the sliding window."""

from memories.history.stills import HistoryMemory
from testbed import Reference, Shot


class Recency(HistoryMemory):
    """The newest stills, newest first."""

    overlaps = True

    def select(self, shot: Shot, budget: int) -> list[Reference]:
        return self.history.stills[: -budget - 1 : -1]
