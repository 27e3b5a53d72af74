"""The paper's Seg+DINO-key."""

from typing import Any

import numpy as np

from adapters import FrameEncoder, PromptEncoder
from adapters.models.embedding_cache import Vectors
from memories.history.index import cosines
from memories.history.stills import PastShot, at_least
from memories.shortlist import ShortlistMemory, Slot
from testbed import Clip, Reference, Shot

_CANDIDATES_PER_SECOND = 2.0


class SegDino(ShortlistMemory):
    """Each shortlisted segment offers the few frames that differ most from one another."""

    overlaps = True

    def __init__(
        self,
        prompt_encoder: PromptEncoder,
        frame_encoder: FrameEncoder,
        *,
        keyframes: int = 3,
        **settings: Any,
    ) -> None:
        super().__init__(prompt_encoder, **settings)
        self._frame_encoder = frame_encoder
        self._keyframes = at_least(1, "keyframes", keyframes)
        self._keyframe_times: dict[int, list[float]] = {}

    def observe(self, shot: Shot, clip: Clip) -> None:
        # With a capacity it must choose its keyframes now, since the other frames are not kept.
        self.history.add(shot, clip, self._keyframes_of(clip) if self._is_bounded else None)

    def select(self, shot: Shot, budget: int) -> list[Reference]:
        # Slots are ranked without pixels, so only the segments that win one are embedded.
        slots = self._best_slots(shot.prompt, budget, self._keyframe_count)
        return [Reference(s.segment.shot.index, self._seconds(s), score=s.score) for s in slots]

    def _keyframe_count(self, segment: PastShot) -> int:
        if self._is_bounded:
            return len(segment.stills)
        return min(self._keyframes, len(segment.clip.sample_times(_CANDIDATES_PER_SECOND)))

    def _seconds(self, slot: Slot) -> float:
        index, clip = slot.segment.shot.index, slot.segment.clip
        if self._is_bounded:
            return slot.segment.stills[slot.position].seconds
        if slot.position == 0:
            return clip.sample_times(_CANDIDATES_PER_SECOND)[0]
        if index not in self._keyframe_times:
            self._keyframe_times[index] = self._keyframes_of(clip)
        return self._keyframe_times[index][slot.position]

    def _keyframes_of(self, clip: Clip) -> list[float]:
        times = clip.sample_times(_CANDIDATES_PER_SECOND)
        if len(times) <= self._keyframes:
            return times
        vectors = self._frame_encoder.embed_stills(clip, times)
        return [times[i] for i in most_diverse(vectors, self._keyframes)]


def most_diverse(vectors: Vectors, count: int) -> list[int]:
    """Pick the first row, then each time the one least like any chosen. Return them in order."""
    chosen = [0]
    likeness = np.full(len(vectors), -np.inf)
    while len(chosen) < count:
        likeness = np.maximum(likeness, cosines(vectors, vectors[chosen[-1]]))
        likeness[chosen] = np.inf
        chosen.append(int(likeness.argmin()))
    return sorted(chosen)
