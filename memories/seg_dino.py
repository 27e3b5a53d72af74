"""The paper's Seg+DINO-key."""

from typing import Any

import numpy as np

from adapters import FrameEncoder, PromptEncoder
from adapters.models.embedding_cache import Vectors
from memories.history import Segment, at_least
from memories.index import cosines
from memories.shortlist import ShortlistMemory, Slot
from testbed import Reference, Shot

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

    def select(self, shot: Shot, budget: int) -> list[Reference]:
        # Slots are ranked without pixels, so only the segments that win one are embedded.
        slots = self._best_slots(shot.prompt, budget, self._keyframe_count)
        return [Reference(s.segment.shot.index, self._seconds(s), score=s.score) for s in slots]

    def _keyframe_count(self, segment: Segment) -> int:
        return min(self._keyframes, len(segment.clip.sample_times(_CANDIDATES_PER_SECOND)))

    def _seconds(self, slot: Slot) -> float:
        index, clip = slot.segment.shot.index, slot.segment.clip
        times = clip.sample_times(_CANDIDATES_PER_SECOND)
        if slot.position == 0 or len(times) <= self._keyframes:
            return times[slot.position]
        if index not in self._keyframe_times:
            vectors = self._frame_encoder.embed_stills(clip, times)
            self._keyframe_times[index] = [times[i] for i in most_diverse(vectors, self._keyframes)]
        return self._keyframe_times[index][slot.position]


def most_diverse(vectors: Vectors, count: int) -> list[int]:
    """The first row, then each time the row least like any chosen, in their original order."""
    chosen = [0]
    likeness = np.full(len(vectors), -np.inf)
    while len(chosen) < count:
        likeness = np.maximum(likeness, cosines(vectors, vectors[chosen[-1]]))
        likeness[chosen] = np.inf
        chosen.append(int(likeness.argmin()))
    return sorted(chosen)
