"""Which stills go first when a history is full. A rule takes the history, and how many must go."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
from PIL import Image

from adapters.models.embedding_cache import Vectors
from testbed import Clip, MemreelError, Reference

KNOWS_RETURNS = "knows_returns"
#: StoryMem's.
_FIRST = 3
_THUMBNAIL = (32, 18)


class Store(Protocol):
    stills: list[Reference]
    latest_shot: int

    def clip(self, shot: int) -> Clip: ...


Rule = Callable[[Store, int], Sequence[Reference]]


def oldest(history: Store, count: int) -> list[Reference]:
    return history.stills[:count]


def middle(history: Store, count: int) -> list[Reference]:
    """Evict from the middle: the first stills keep up to half the room, the newest the rest."""
    pinned = min(_FIRST, (len(history.stills) - count) // 2)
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
            own = [still for still in stills if still.shot == shot]
            frames = history.clip(shot).frames([still.seconds for still in own])
            small = (frame.resize(_THUMBNAIL, Image.Resampling.BOX) for frame in frames)
            self._thumbnails |= zip(
                own, (np.asarray(s, np.float32).ravel() for s in small), strict=True
            )
        self._thumbnails = {still: self._thumbnails[still] for still in stills}
        # In whole numbers, so that no order of summing can break a tie.
        pixels = np.stack([*self._thumbnails.values()]).astype(np.float64)
        squares = (pixels**2).sum(axis=1)
        apart = squares[:, None] + squares - 2 * pixels @ pixels.T
        apart[np.triu_indices(len(stills))] = np.inf
        gone = []
        for _ in range(count):
            gone.append(newer := int(apart.min(axis=1).argmin()))
            apart[newer], apart[:, newer] = np.inf, np.inf
        return [stills[position] for position in gone]


class KnowsReturns:
    """A privileged rule that keeps a still of each look that will return, the soonest first."""

    def __init__(self, casts: Sequence[Sequence[str]]) -> None:
        self._casts = casts

    def __call__(self, history: Store, count: int) -> list[Reference]:
        stills, future = history.stills, self._casts[history.latest_shot + 1 :]
        to_come = dict.fromkeys(look for cast in future for look in cast)
        showing = [[s for s in stills if look in self._casts[s.shot]] for look in to_come]
        # A look's first shot was made from its description, so it has drifted least.
        wanted = [own[0] for own in showing if own] + [own[-1] for own in showing if own]
        one_a_shot = {still.shot: still for still in stills}.values()
        return [*dict.fromkeys([*wanted, *reversed(one_a_shot), *reversed(stills)])][-count:]


def rule_named(name: str, casts: Sequence[Sequence[str]]) -> Rule:
    rules: dict[str, Rule] = {"oldest": oldest, "middle": middle, "redundant": Redundant()}
    rules[KNOWS_RETURNS] = KnowsReturns(casts)
    if name not in rules:
        raise MemreelError(f"memory.evict={name} is unknown. Use {', '.join(rules)}.")
    return rules[name]
