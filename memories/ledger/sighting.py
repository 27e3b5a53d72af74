"""Find the entities of a shot in its clip, and check each crop before trusting it."""

from collections.abc import Sequence

import numpy as np
from PIL.Image import Image

from adapters import TextFrameEncoder
from adapters.embedding_cache import Vectors
from adapters.locators import Locator, box_matches
from adapters.regions import area, enclosing, padded
from memories.ledger.bookkeeping import Appearance
from memories.ledger.record import Entry, View
from testbed import Clip
from testbed.contracts import Box

_MARGIN_AROUND = 0.04
_MOMENTS = (0.5, 0.15, 0.85)
# How far a crop may trail a rival description. Where the prompt gave the description, the
# generator most likely followed it; where it did not, a stranger is likelier than the entity.
_SLACK_IF_DESCRIBED = 0.02
_DOUBT_IF_UNDESCRIBED = 0.04
_ALIKE_IN_SIZE = 1.5


class Sighter:
    """With `threshold=None`, the best match is trusted unchecked."""

    def __init__(
        self, locator: Locator, encoder: TextFrameEncoder, threshold: float | None
    ) -> None:
        self._locator, self._encoder, self._threshold = locator, encoder, threshold

    def find(
        self, cast: Sequence[Appearance], known: Sequence[Entry], shot: int, clip: Clip
    ) -> None:
        """Give a view to each look that has none. A copy of a trusted crop could only drift."""
        for attempt, moment in enumerate(_MOMENTS):
            # Further frames are worth their cost only while a description holds the look in place.
            if not any(not s.look.views and (s.mention.description or not attempt) for s in cast):
                return
            seconds = round(moment * clip.duration, 3)
            for sought, box, score in self._sightings(cast, known, clip.frames([seconds])[0]):
                view = View(shot=shot, seconds=seconds, box=box, score=round(score, 4))
                sought.look.views.append(view)

    def _sightings(
        self, cast: Sequence[Appearance], known: Sequence[Entry], frame: Image
    ) -> list[tuple[Appearance, Box, float]]:
        from scipy.optimize import linear_sum_assignment

        queries = [sought.query for sought in cast]
        boxes = self._locator.candidates(frame, queries)
        if not boxes:
            return []
        others = [look.description for e in known if e.kind != "place" for look in e.looks]
        texts = queries + [text for text in others if text and text not in queries]
        cosines = box_matches(self._encoder, frame, boxes, texts)
        # The whole cast is matched at once, so that look-alikes cannot both claim one figure.
        rows, columns = linear_sum_assignment(cosines[:, : len(cast)], maximize=True)
        spare = [row for row in range(len(boxes)) if row not in rows]
        found = []
        for row, column in zip(rows, columns, strict=True):
            sought = cast[column]
            if not sought.look.views and self._is_trusted(sought, cosines[row], column):
                fellows = [
                    boxes[other]
                    for other in spare
                    if sought.mention.group
                    and cosines[other, : len(cast)].argmax() == column
                    and abs(np.log(area(boxes[other]) / area(boxes[row]))) < np.log(_ALIKE_IN_SIZE)
                ]
                box = padded(enclosing([boxes[row], *fellows]), _MARGIN_AROUND)
                found.append((sought, _rounded(box), float(cosines[row, column])))
        return found

    def _is_trusted(self, sought: Appearance, cosines: Vectors, own: int) -> bool:
        """The crop must fit its description, and no other known one clearly better."""
        if self._threshold is None:
            return True
        if sought.mention.description:
            return bool(cosines[own] >= max(self._threshold, cosines.max() - _SLACK_IF_DESCRIBED))
        return bool(cosines[own] >= max(self._threshold + _DOUBT_IF_UNDESCRIBED, cosines.max()))


def _rounded(box: Box) -> Box:
    left, top, right, bottom = (round(side, 4) for side in box)
    return left, top, right, bottom
