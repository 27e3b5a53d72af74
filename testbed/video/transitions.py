"""Detect fades and dissolves, which frame-to-frame cut detection misses."""

import itertools
from collections import deque
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

#: Thresholds on a frame's mean distance from black or white. A fade must cross both, so
#: flicker in a dark scene does not count.
_BLANK, _VISIBLE = 12, 24
#: Half-widths of the windows that are tested for a dissolve, in frames.
_WINDOW_RADII = (2, 4, 8, 16, 32)
_THUMBNAIL_FACTOR = 6
_MIN_CHANGE = 15
#: A frame's maximum distance from the linear blend, as a fraction of the total change.
_MAX_RESIDUAL = 0.2
#: A higher correlation means a lighting change, which preserves structure.
_MAX_CORRELATION = 0.5


class Transition(NamedTuple):
    first: int
    middle: int
    last: int


class GradualTransitions:
    """A streaming detector of fades and dissolves. It keeps only a few seconds of frames."""

    def __init__(self) -> None:
        self._levels: list[float] = []
        self._recent = deque[NDArray[Any]](maxlen=2 * max(_WINDOW_RADII) + 1)
        #: Scored candidates. Those for one dissolve overlap, and the highest score wins.
        self._dissolves: list[tuple[float, Transition]] = []

    def add(self, frame: NDArray[Any]) -> None:
        thumbnail = np.asarray(Image.fromarray(frame).reduce(_THUMBNAIL_FACTOR), np.float32)
        last, level = len(self._levels), float(thumbnail.mean())
        self._levels.append(min(level, 255 - level))
        self._recent.append(thumbnail)
        for radius in (radius for radius in _WINDOW_RADII if 2 * radius <= last):
            frames = [self._recent[-1 - step * radius // 2] for step in range(5)]
            if min(self._levels[last - 2 * radius :]) >= _BLANK and (
                score := _dissolve_score(frames)
            ):
                self._dissolves.append((score, Transition(last - 2 * radius, last - radius, last)))

    def with_cuts(self, hard_cuts: Collection[int]) -> list[int]:
        """Return the hard cuts, and the middle of each transition that overlaps no other."""
        accepted = [Transition(cut, cut, cut) for cut in hard_cuts]
        dissolves = (dissolve for _, dissolve in sorted(self._dissolves, reverse=True))
        for new in (*self._fades(), *dissolves):
            if not any(new.first <= old.last and old.first <= new.last for old in accepted):
                accepted.append(new)
        return [transition.middle for transition in accepted]

    def _fades(self) -> Iterator[Transition]:
        """Yield each dip to black or white that lies between two pictures."""
        levels = np.array(self._levels)
        for first, last in itertools.pairwise(np.flatnonzero(levels > _VISIBLE).tolist()):
            if (lowest := (dip := levels[first:last]).min()) < _BLANK:
                bottom = first + np.flatnonzero(dip <= lowest + 1)
                yield Transition(first, int(bottom[len(bottom) // 2]), last)


def _dissolve_score(frames: list[NDArray[Any]]) -> float:
    """Score evenly spaced frames as a cross-fade of two images. 0 means that they are not."""
    start, end = frames[0], frames[-1]
    if (change := float(np.abs(end - start).mean())) < _MIN_CHANGE:
        return 0
    residual = float(np.abs(np.linspace(start, end, len(frames)) - frames).mean((1, 2, 3)).max())
    if residual > _MAX_RESIDUAL * change:
        return 0
    a, middle, b = (picture - picture.mean((0, 1)) for picture in frames[::2])
    is_relit = (a * b).sum() >= _MAX_CORRELATION * np.linalg.norm(a) * np.linalg.norm(b)
    # A cross-fade lowers contrast, while motion does not.
    blended, moved = ((a + b) / 2).std(), (a.std() + b.std()) / 2
    return 0 if is_relit or middle.std() > (blended + moved) / 2 else change - residual
