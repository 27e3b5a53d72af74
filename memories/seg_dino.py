"""The paper's Seg+DINO-key."""

from typing import Any

import numpy as np

from adapters import FrameEncoder, PromptEncoder
from adapters.models.embedding_cache import Vectors
from memories.history.index import cosines
from memories.history.stills import PastShot, check_int_at_least
from memories.shortlist import ShortlistMemory, Slot
from testbed import Clip, Reference, Shot

_CANDIDATES_PER_SECOND = 2.0


class SegDino(ShortlistMemory):
    """Selects from each shortlisted segment's most diverse keyframes."""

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
        self._keyframes = check_int_at_least(1, "keyframes", keyframes)
        self._keyframe_times: dict[int, list[float]] = {}

    def observe(self, shot: Shot, clip: Clip) -> None:
        # With a capacity, choose keyframes now, because the other frames are not stored.
        self.history.add(shot, clip, self._choose_keyframes(clip) if self._is_bounded else None)

    def select(self, shot: Shot, budget: int) -> list[Reference]:
        # Slots are ranked without pixels, so only the segments that win one are embedded.
        slots = self._best_slots(shot.prompt, budget, self._keyframe_count)
        return [Reference(s.segment.shot.index, self._slot_time(s), score=s.score) for s in slots]

    def _keyframe_count(self, segment: PastShot) -> int:
        if self._is_bounded:
            return len(segment.stills)
        return min(self._keyframes, len(segment.clip.sample_times(_CANDIDATES_PER_SECOND)))

    def _slot_time(self, slot: Slot) -> float:
        index, clip = slot.segment.shot.index, slot.segment.clip
        if self._is_bounded:
            return slot.segment.stills[slot.position].seconds
        if slot.position == 0:
            return clip.sample_times(_CANDIDATES_PER_SECOND)[0]
        if index not in self._keyframe_times:
            self._keyframe_times[index] = self._choose_keyframes(clip)
        return self._keyframe_times[index][slot.position]

    def _choose_keyframes(self, clip: Clip) -> list[float]:
        times = clip.sample_times(_CANDIDATES_PER_SECOND)
        if len(times) <= self._keyframes:
            return times
        vectors = self._frame_encoder.embed_stills(clip, times)
        return [times[i] for i in most_diverse(vectors, self._keyframes)]


def most_diverse(vectors: Vectors, count: int) -> list[int]:
    """Return sorted row indices chosen by farthest-point sampling, starting from row 0."""
    chosen = [0]
    max_similarity = np.full(len(vectors), -np.inf)
    while len(chosen) < count:
        max_similarity = np.maximum(max_similarity, cosines(vectors, vectors[chosen[-1]]))
        max_similarity[chosen] = np.inf
        chosen.append(int(max_similarity.argmin()))
    return sorted(chosen)
