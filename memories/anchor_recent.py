"""A control: the sink frames and window of streaming generators."""

from typing import Any

from memories.history.stills import HistoryMemory, check_int_at_least
from testbed import Reference, Shot


class AnchorRecent(HistoryMemory):
    """Selects the story's first stills as anchors, then the latest stills, newest first.

    Anchors take at most half of the budget, so some recent context always remains.
    """

    overlaps = True

    def __init__(self, *, anchors: int = 3, **settings: Any) -> None:
        super().__init__(**settings)
        self._anchors = check_int_at_least(0, "anchors", anchors)

    def select(self, shot: Shot, budget: int) -> list[Reference]:
        stills = self.history.stills
        pinned = min(self._anchors, budget // 2)
        window_start = max(pinned, len(stills) - (budget - pinned))
        return stills[:pinned] + stills[window_start:][::-1]
