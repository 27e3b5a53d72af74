"""The baseline."""

from testbed import Clip, Reference, Shot


class NoMemory:
    """Hands over nothing."""

    overlaps = True

    def select(self, shot: Shot, budget: int) -> list[Reference]:
        return []

    def observe(self, shot: Shot, clip: Clip) -> None:
        pass

    def keep(self, capacity: int) -> list[Reference]:
        return []
