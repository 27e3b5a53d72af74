"""The base of the three `seg_` memories: shortlist segments, then allocate the budget."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from adapters import PromptEncoder
from memories.history.stills import HistoryMemory, PastShot, check_int_at_least
from testbed import MemreelError

_TIE_BREAK = 1e-6

Item = TypeVar("Item")


@dataclass(frozen=True)
class Slot:
    """A segment's n-th candidate. Its score is known before its pixels are."""

    segment: PastShot
    position: int
    score: float


class ShortlistMemory(HistoryMemory):
    """Selects from the past segments with the most similar prompts.

    The paper spends the budget on the best segment first. With `spread`, segments contribute their
    candidates round-robin.
    """

    def __init__(
        self,
        prompt_encoder: PromptEncoder,
        *,
        shortlist: int = 5,
        spread: bool = False,
        **settings: Any,
    ) -> None:
        super().__init__(prompt_encoder=prompt_encoder, **settings)
        if not isinstance(spread, bool):
            raise MemreelError(f"memory.spread must be true or false, not {spread!r}.")
        self._shortlist_size = check_int_at_least(1, "shortlist", shortlist)
        self._spread = spread

    def _shortlist(self, prompt: str) -> list[tuple[PastShot, float]]:
        return self.history.similar_segments(prompt, self._shortlist_size)

    def _best_slots(
        self, prompt: str, budget: int, count_candidates: Callable[[PastShot], int]
    ) -> list[Slot]:
        slots = [
            Slot(segment, position, cosine - _TIE_BREAK * (rank + position + 1))
            for rank, (segment, cosine) in enumerate(self._shortlist(prompt), start=1)
            for position in range(count_candidates(segment))
        ]
        slots.sort(key=lambda slot: -slot.score)
        return self._allocate(budget, slots, lambda slot: slot.segment.shot.index)

    def _allocate(
        self, budget: int, ranked: Sequence[Item], shot_of: Callable[[Item], int]
    ) -> list[Item]:
        if not self._spread:
            return list(ranked[:budget])
        counts: Counter[int] = Counter()
        rounds = []
        for item in ranked:
            rounds.append(counts[shot_of(item)])
            counts[shot_of(item)] += 1
        return [ranked[i] for i in sorted(range(len(ranked)), key=rounds.__getitem__)[:budget]]
