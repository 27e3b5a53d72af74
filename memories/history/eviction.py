"""Eviction rules. Each takes the history and a count, and returns the stills to evict."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
from PIL import Image

from adapters.models.embedding_cache import Vectors
from testbed import Clip, MemreelError, Reference

KNOWS_RETURNS = "knows_returns"
#: How many initial stills `middle` pins, as in StoryMem.
_PINNED_STILLS = 3
_THUMBNAIL_SIZE = (32, 18)


class Store(Protocol):
    stills: list[Reference]
    latest_shot: int

    def clip(self, shot: int) -> Clip: ...


Rule = Callable[[Store, int], Sequence[Reference]]


def oldest(history: Store, count: int) -> list[Reference]:
    return history.stills[:count]


def middle(history: Store, count: int) -> list[Reference]:
    """Evict from the middle. The first stills get up to half the capacity, the newest the rest."""
    pinned = min(_PINNED_STILLS, (len(history.stills) - count) // 2)
    return history.stills[pinned : pinned + count]


class Redundant:
    """Evicts the newer of the two stills that are most alike, since it may be a copy.

    Thumbnails are compared, so that the rule is the same for every memory, and needs no model.
    """

    def __init__(self) -> None:
        self._thumbnails: dict[Reference, Vectors] = {}

    def __call__(self, history: Store, count: int) -> list[Reference]:
        stills = history.stills
        for shot in dict.fromkeys(s.shot for s in stills if s not in self._thumbnails):
            shot_stills = [still for still in stills if still.shot == shot]
            frames = history.clip(shot).frames([still.seconds for still in shot_stills])
            thumbnails = (frame.resize(_THUMBNAIL_SIZE, Image.Resampling.BOX) for frame in frames)
            self._thumbnails |= zip(
                shot_stills, (np.asarray(s, np.float32).ravel() for s in thumbnails), strict=True
            )
        self._thumbnails = {still: self._thumbnails[still] for still in stills}
        # Integer values sum exactly in float64, so summation order cannot break a tie.
        pixels = np.stack([*self._thumbnails.values()]).astype(np.float64)
        squares = (pixels**2).sum(axis=1)
        distances = squares[:, None] + squares - 2 * pixels @ pixels.T
        distances[np.triu_indices(len(stills))] = np.inf
        evicted = []
        for _ in range(count):
            evicted.append(newer := int(distances.min(axis=1).argmin()))
            distances[newer], distances[:, newer] = np.inf, np.inf
        return [stills[position] for position in evicted]


class KnowsReturns:
    """A privileged rule that keeps a still of each look that will return, the soonest first."""

    def __init__(self, casts: Sequence[Sequence[str]]) -> None:
        self._casts = casts

    def __call__(self, history: Store, count: int) -> list[Reference]:
        stills, future = history.stills, self._casts[history.latest_shot + 1 :]
        upcoming_looks = dict.fromkeys(look for cast in future for look in cast)
        stills_by_look = [
            [s for s in stills if look in self._casts[s.shot]] for look in upcoming_looks
        ]
        # A look's first shot was generated from its description, so it has drifted least.
        earliest = [matches[0] for matches in stills_by_look if matches]
        latest = [matches[-1] for matches in stills_by_look if matches]
        one_per_shot = {still.shot: still for still in stills}.values()
        by_priority = dict.fromkeys(
            [*earliest, *latest, *reversed(one_per_shot), *reversed(stills)]
        )
        return list(by_priority)[-count:]


def get_rule(name: str, casts: Sequence[Sequence[str]]) -> Rule:
    rules: dict[str, Rule] = {"oldest": oldest, "middle": middle, "redundant": Redundant()}
    rules[KNOWS_RETURNS] = KnowsReturns(casts)
    if name not in rules:
        raise MemreelError(f"memory.evict={name} is unknown. Use {', '.join(rules)}.")
    return rules[name]
