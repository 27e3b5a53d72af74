"""The baseline."""

from testbed import Clip, Reference, Shot


class NoMemory:
    """Selects no references."""

    overlaps = True

    def select(self, shot: Shot, budget: int) -> list[Reference]:
        return []

    def observe(self, shot: Shot, clip: Clip) -> None:
        pass

    def keep(self, capacity: int) -> list[Reference]:
        return []
