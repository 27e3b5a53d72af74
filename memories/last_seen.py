"""A privileged baseline, which is told where each returning entity last appeared."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from memories.history.stills import HistoryMemory
from testbed import Clip, Reference, Shot


class LastSeen(HistoryMemory):
    """Selects the middle of each planned clip, then of the previous clip if budget remains."""

    overlaps = True
    privileged = True

    def __init__(self, plan: Sequence[Sequence[int]], **settings: Any) -> None:
        super().__init__(**settings)
        self._plan = plan

    def select(self, shot: Shot, budget: int) -> list[Reference]:
        # As in the paper, the plan is cut to the budget before its repeats are removed.
        planned = dict.fromkeys([*self._plan[shot.index][:budget], shot.index - 1])
        segments = filter(None, map(self.history.segment, planned))
        return [replace(segment.stills[0], score=1.0) for segment in segments][:budget]

    def observe(self, shot: Shot, clip: Clip) -> None:
        self.history.add(shot, clip, [clip.duration / 2])
