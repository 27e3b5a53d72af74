"""The paper's Seg+frame."""

from dataclasses import replace
from typing import Any

import numpy as np

from adapters import PromptEncoder, TextFrameEncoder
from memories.history.index import cosines
from memories.shortlist import ShortlistMemory
from testbed import Reference, Shot

_FUSION_OFFSET = 60
_RERANKED_PER_REFERENCE = 4


class SegFrame(ShortlistMemory):
    """Ranks the shortlist's stills by reciprocal rank fusion.

    One ranking is by segment and time, and the other by text-image similarity.
    """

    overlaps = True

    def __init__(
        self, prompt_encoder: PromptEncoder, text_frame_encoder: TextFrameEncoder, **settings: Any
    ) -> None:
        super().__init__(prompt_encoder, text_frame_encoder=text_frame_encoder, **settings)
        self._encoder = text_frame_encoder

    def select(self, shot: Shot, budget: int) -> list[Reference]:
        segments = [segment for segment, _ in self._shortlist(shot.prompt)]
        if not segments:
            return []
        stills = [still for segment in segments for still in segment.stills]
        vectors = self.history.vectors(stills, "text_frame_encoder")
        similarities = cosines(vectors, self._encoder.embed_text(shot.prompt))
        by_similarity = np.argsort(-similarities, kind="stable")[: _RERANKED_PER_REFERENCE * budget]

        fused = 1 / (_FUSION_OFFSET + np.arange(1, len(stills) + 1))
        fused[by_similarity] += 1 / (_FUSION_OFFSET + np.arange(1, len(by_similarity) + 1))
        order = np.argsort(-fused, kind="stable")
        ranked = [replace(stills[i], score=float(fused[i])) for i in order]
        return self._allocate(budget, ranked, lambda still: still.shot)
