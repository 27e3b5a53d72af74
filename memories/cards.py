"""A control: no pictures, only the latest description of each entity in the shot."""

from collections.abc import Sequence

from memories.ledger.record import Reader
from memories.ledger.tracker import EntityTracker
from testbed import Clip, Reference, Selection, Shot


class Cards:
    """Adds up to `budget` descriptions to the prompt, from the record that the ledger keeps."""

    overlaps = True
    adds_text = True

    def __init__(self, reader: Reader) -> None:
        self._tracker = EntityTracker(reader)

    def select(self, shot: Shot, budget: int) -> Sequence[Reference]:
        return Selection([], "" if shot.given else self._tracker.descriptions(shot, budget))

    def observe(self, shot: Shot, clip: Clip) -> None:
        if shot.given:
            self._tracker.enter_given(shot, shot.given)
        else:
            self._tracker.enter(shot)

    def keep(self, capacity: int) -> list[Reference]:
        return []
