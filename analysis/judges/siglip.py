"""A fast pixel judge for CPUs: SigLIP matches each description with the regions of one frame."""

from collections.abc import Sequence

import numpy as np
from PIL.Image import Image

from adapters import TextFrameEncoder
from adapters.models.locators import box_matches
from adapters.models.regions import regions as contrast_regions
from analysis.judges.siglip_thresholds import SIMULATOR_THRESHOLDS
from testbed import Clip
from testbed.judge import FOLLOW_UPS, Answer, Candidate, Question, Verdict
from testbed.video.decode import evenly_spaced


class SiglipJudge:
    """Says who is present, and leaves the state, count and look-alike questions unanswered."""

    name = "siglip"

    def __init__(
        self,
        text_frame_encoder: TextFrameEncoder,
        *,
        threshold: float = SIMULATOR_THRESHOLDS["threshold"],
        place_threshold: float = SIMULATOR_THRESHOLDS["place_threshold"],
        frames: int = 1,
        regions: int = 8,
    ) -> None:
        self._encoder, self._frames, self._regions = text_frame_encoder, frames, regions
        self._thresholds = {True: place_threshold, False: threshold}

    def frames_to_see(self, clip: Clip) -> list[int]:
        return evenly_spaced(clip.frame_count, self._frames)

    def judge(self, question: Question, frames: Sequence[Image]) -> Verdict:
        looks = [(c, look) for c in question.roster for look in c.look_options or [c.appearance]]
        cosines = np.max([self._cosines(frame, looks) for frame in frames], axis=0)
        margins: dict[str, float] = {}
        for (candidate, _), cosine in zip(looks, cosines.tolist(), strict=True):
            margin = round(cosine - self._thresholds[candidate.kind == "location"], 5)
            margins[candidate.entity_id] = max(margin, margins.get(candidate.entity_id, margin))
        answers = {
            eid: Answer(present=margin >= 0, score=margin) for eid, margin in margins.items()
        }
        return Verdict(answers=answers, unasked=FOLLOW_UPS)

    def _cosines(self, frame: Image, looks: Sequence[tuple[Candidate, str]]) -> list[float]:
        """Match a place with the whole frame, and anything else with its best region."""
        texts = [(look or candidate.name).lower() for candidate, look in looks]
        boxes = contrast_regions(frame, self._regions)
        in_regions = box_matches(self._encoder, frame, boxes, texts).max(axis=0)
        whole = self._encoder.embed_images([frame])[0]
        return [
            float(whole @ self._encoder.embed_text(text) if candidate.kind == "location" else best)
            for (candidate, _), text, best in zip(looks, texts, in_regions, strict=True)
        ]
