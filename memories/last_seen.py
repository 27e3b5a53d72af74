"""The privileged comparison: it is told where each returning entity last appeared."""

from collections.abc import Sequence

from memories.history import HistoryMemory
from testbed import Reference, Shot


class LastSeen(HistoryMemory):
    """The middle of each planned clip, and of the previous one if room remains."""

    overlaps = True
    privileged = True

    def __init__(self, plan: Sequence[Sequence[int]]) -> None:
        super().__init__()
        self._plan = plan

    def select(self, shot: Shot, budget: int) -> list[Reference]:
        past = self.history.segments
        # As in the paper, the plan is cut to the budget before its repeats are removed.
        planned = dict.fromkeys([*self._plan[shot.index][:budget], shot.index - 1])
        sources = [source for source in planned if 0 <= source < len(past)][:budget]
        return [Reference(source, past[source].clip.duration / 2, score=1.0) for source in sources]
