"""Fades and dissolves, in which no frame differs much from the one before."""

import itertools
from collections import deque
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

#: Mean levels from black or white. A fade passes both, so a dark scene's flicker is none.
_BLANK, _VISIBLE = 12, 24
#: Frames from a dissolve's middle to the two pictures that it is compared with.
_REACHES = (2, 4, 8, 16, 32)
_THUMBNAIL_FACTOR = 6
_LEAST_CHANGE = 15
#: Of the change: how far a frame on the way may be from a blend of the two pictures.
_MOST_RESIDUAL = 0.2
#: A change of light keeps the picture's structure.
_MOST_CORRELATION = 0.5


class Transition(NamedTuple):
    first: int
    middle: int
    last: int


class GradualTransitions:
    """Finds them as it is given a film's frames, of which it keeps only the last few seconds."""

    def __init__(self) -> None:
        self._levels: list[float] = []
        self._recent = deque[NDArray[Any]](maxlen=2 * max(_REACHES) + 1)
        #: Each with its score. Those of one dissolve overlap, and the highest fits it best.
        self._dissolves: list[tuple[float, Transition]] = []

    def add(self, frame: NDArray[Any]) -> None:
        thumbnail = np.asarray(Image.fromarray(frame).reduce(_THUMBNAIL_FACTOR), np.float32)
        last, level = len(self._levels), float(thumbnail.mean())
        self._levels.append(min(level, 255 - level))
        self._recent.append(thumbnail)
        for reach in (reach for reach in _REACHES if 2 * reach <= last):
            frames = [self._recent[-1 - step * reach // 2] for step in range(5)]
            if min(self._levels[last - 2 * reach :]) >= _BLANK and (change := _blend(frames)):
                self._dissolves.append((change, Transition(last - 2 * reach, last - reach, last)))

    def with_cuts(self, hard_cuts: Collection[int]) -> list[int]:
        """Return the hard cuts, and the middle of each transition that overlaps no other."""
        found = [Transition(cut, cut, cut) for cut in hard_cuts]
        dissolves = (dissolve for _, dissolve in sorted(self._dissolves, reverse=True))
        for new in (*self._fades(), *dissolves):
            if not any(new.first <= old.last and old.first <= new.last for old in found):
                found.append(new)
        return [transition.middle for transition in found]

    def _fades(self) -> Iterator[Transition]:
        """Yield each dip to black or white that lies between two pictures."""
        levels = np.array(self._levels)
        for first, last in itertools.pairwise(np.flatnonzero(levels > _VISIBLE).tolist()):
            if (lowest := (dip := levels[first:last]).min()) < _BLANK:
                bottom = first + np.flatnonzero(dip <= lowest + 1)
                yield Transition(first, int(bottom[len(bottom) // 2]), last)


def _blend(frames: list[NDArray[Any]]) -> float:
    """Return how much evenly spaced frames change if they blend two pictures, or else 0."""
    start, end = frames[0], frames[-1]
    if (change := float(np.abs(end - start).mean())) < _LEAST_CHANGE:
        return 0
    residual = float(np.abs(np.linspace(start, end, len(frames)) - frames).mean((1, 2, 3)).max())
    if residual > _MOST_RESIDUAL * change:
        return 0
    a, middle, b = (picture - picture.mean((0, 1)) for picture in frames[::2])
    is_relit = (a * b).sum() >= _MOST_CORRELATION * np.linalg.norm(a) * np.linalg.norm(b)
    # Two pictures lose contrast as they blend, and one that moves does not.
    blended, moved = ((a + b) / 2).std(), (a.std() + b.std()) / 2
    return 0 if is_relit or middle.std() > (blended + moved) / 2 else change - residual
