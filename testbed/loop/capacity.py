"""Holding a memory to its capacity: a reference must have been kept ever since its shot."""

from collections.abc import Sequence

from testbed.contracts import Memory, MemoryHooks, Reference, hooks_of
from testbed.errors import ContractError
from testbed.loop.references import validate_references
from testbed.video.reading import STILL_WIDTH, Clip


def check_can_be_bounded(memory: object, name: str) -> None:
    if not callable(hooks_of(memory, MemoryHooks).keep):
        raise ContractError(
            f"Memory {name} cannot say what it keeps, so capacity= cannot bound it. Give it "
            "keep(capacity), or build it on HistoryMemory."
        )


class KeptStills:
    """Holds a memory to its capacity. Shots are numbered as it does, given pictures first."""

    def __init__(self, memory: Memory, name: str, capacity: int, pictures: int) -> None:
        check_can_be_bounded(memory, name)
        self._keep, self._name = hooks_of(memory, MemoryHooks).keep, name
        self._capacity, self._pictures = capacity, pictures
        self._kept: set[tuple[int, float]] = set()
        #: Of the kept stills, as RGB pixels at the width at which they are handed over.
        self.bytes = 0

    def update(self, past: Sequence[Clip], first_new: int) -> None:
        """Ask what it keeps now. Only stills from shot `first_new` on may have been added."""
        assert self._keep is not None
        listed = list(self._keep(self._capacity))
        checked = validate_references(listed, past, len(listed), self._name, self._pictures, "keep")
        kept = {(reference.shot, reference.seconds) for reference in checked}
        if len(kept) > self._capacity:
            raise self._breach(f"keeps {len(kept)} stills, over its capacity of {self._capacity}")
        for shot, seconds in sorted(still for still in kept - self._kept if still[0] < first_new):
            raise self._breach(f"took back {seconds:g} s of shot {shot}, which it had not kept")
        self._kept, sizes = kept, (past[shot].size for shot, _ in kept)
        self.bytes = sum(3 * STILL_WIDTH * round(STILL_WIDTH * h / w) for w, h in sizes)

    def check(self, references: Sequence[Reference]) -> None:
        for reference in references:
            if (reference.shot, reference.seconds) not in self._kept:
                place = f"{reference.seconds:g} s of shot {reference.shot}"
                raise self._breach(f"selected {place}, which it has not kept")

    def _breach(self, what: str) -> ContractError:
        return ContractError(f"Memory {self._name} {what}. Fix its keep() or its select().")
