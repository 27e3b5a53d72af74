"""Find the entities of a shot in its clip, and check each crop before trusting it."""

from collections.abc import Sequence

import numpy as np
from PIL.Image import Image

from adapters import TextFrameEncoder
from adapters.models.embedding_cache import Vectors
from adapters.models.locators import Locator, box_matches, embed_boxes
from adapters.models.regions import TILES, area, enclosing, is_flat_artwork, pad_box, rounded
from memories.ledger.record import Entry, Figure, Look, PlaceView, View
from memories.ledger.tracker import Appearance
from testbed import Clip
from testbed.contracts import Box

_MARGIN_AROUND = 0.04
_MOMENTS = (0.5, 0.15, 0.85)
_ALIKE_IN_SIZE = 1.5
# In SigLIP cosines. Their level varies with the wording, so most checks are comparisons.
_NOISE = 0.02
_FAR_BEHIND = 0.05
_CONVINCING = 0.1
#: Between two crops: below is another figure, and above is the same view.
_OTHER_VIEW = (0.75, 0.93)
#: A smaller share of a photograph is a blur, which fits any text about as well.
_MIN_AREA = 0.01
#: Cosine per unit of log area, by which a whole figure beats its parts.
_PROMINENCE = 0.01

Described = tuple[Entry, Look]


class Detector:
    def __init__(self, locator: Locator, encoder: TextFrameEncoder, checks: bool) -> None:
        self._locator, self._encoder, self._checks = locator, encoder, checks

    def find(
        self, cast: Sequence[Appearance], known: Sequence[Entry], shot: int, clip: Clip, views: int
    ) -> tuple[PlaceView, Image]:
        """Give views to each look that has none, and say who stands where in the middle frame.

        Views come from one clip only. A later copy of a convincing crop could only drift.
        """
        lacking = [appearance for appearance in cast if not appearance.look.views]
        times = [round(moment * clip.duration, 3) for moment in _MOMENTS]
        # Further frames are worth their cost only while a description holds the look in place.
        further = times[1:] if any(appearance.mention.description for appearance in lacking) else []
        frames = clip.frames([times[0], *further])
        middle = self.sightings(cast, known, frames[0])
        if self._checks:
            for who, _, score in middle:
                if who and not who.look.is_given and _outdoes(score, who.look):
                    who.look.views.clear()
                    lacking.append(who)
        first_views: dict[str, Vectors] = {}
        for seconds, frame in zip(times, frames, strict=False):
            wanting = [a for a in lacking if len(a.look.views) < views]
            wanting = [a for a in wanting if seconds == times[0] or a.mention.description]
            if not wanting:
                break
            for sought, box, score in (
                middle if seconds == times[0] else self.sightings(cast, known, frame)
            ):
                if sought and any(sought is appearance for appearance in wanting):
                    (vector,) = embed_boxes(self._encoder, frame, [box])
                    first = first_views.setdefault(sought.entry.name, vector)
                    if first is vector or _OTHER_VIEW[0] < first @ vector < _OTHER_VIEW[1]:
                        view = View(shot=shot, seconds=seconds, box=box, score=score)
                        sought.look.views.append(view)
        figures = [
            Figure(box=box, name=who.entry.name, look=who.position) if who else Figure(box=box)
            for who, box, _ in middle
        ]
        return PlaceView(shot=shot, seconds=times[0], figures=figures), frames[0]

    def sightings(
        self, cast: Sequence[Appearance], known: Sequence[Entry], frame: Image
    ) -> list[tuple[Appearance | None, Box, float]]:
        """Return everything that stands in the frame, with who it is where that can be trusted."""
        from scipy.optimize import linear_sum_assignment

        queries = [appearance.query for appearance in cast]
        boxes = self._locator.candidates(frame, queries or ["a person"])
        is_photo = not is_flat_artwork(frame)
        boxes = [box for box in boxes if not is_photo or area(box) >= _MIN_AREA]
        if not (boxes and cast):
            return [(None, _with_margin(box), 0) for box in boxes if box not in TILES]
        looks = [(appearance.entry, appearance.look) for appearance in cast]
        others = [(entry, look) for entry in known if entry.kind != "place" for look in entry.looks]
        looks += [pair for pair in others if all(pair[1] is not a.look for a in cast)]
        fits, personhood = self._fits(frame, boxes, looks)
        # The whole cast is matched at once, so that look-alikes cannot both claim one figure.
        # Kinds count too, or "a mask maker" would be matched with the masks.
        kinds = np.outer(personhood, [a.entry.kind == "person" for a in cast])
        sizes = is_photo * _PROMINENCE * np.log([[area(box)] for box in boxes])
        rows, columns = linear_sum_assignment(fits[:, : len(cast)] + kinds + sizes, maximize=True)
        spare = [row for row in range(len(boxes)) if row not in rows]
        found: list[tuple[Appearance | None, Box, float]] = []
        claimed = set()
        for row, column in zip(rows, columns, strict=True):
            sought, own = cast[column], float(fits[row, column])
            if self._checks and not _is_trusted(sought, own, fits[row], looks):
                continue
            fellows = [
                other
                for other in (spare if sought.mention.group else ())
                if abs(fits[other, column] - own) < _NOISE
                and abs(np.log(area(boxes[other]) / area(boxes[row]))) < np.log(_ALIKE_IN_SIZE)
            ]
            claimed |= {row, *fellows}
            box = enclosing(boxes[index] for index in (row, *fellows))
            found.append((sought, _with_margin(box), round(own, 4)))
        # In a photograph, the objects that nobody claims are the place's furniture.
        rest = (
            r for r in range(len(boxes)) if r not in claimed and (personhood[r] > 0 or not is_photo)
        )
        return found + [(None, _with_margin(boxes[r]), 0) for r in rest if boxes[r] not in TILES]

    def _fits(
        self, frame: Image, boxes: Sequence[Box], looks: Sequence[Described]
    ) -> tuple[Vectors, Vectors]:
        """Score how well each box fits each look, and how much more it is person than object."""
        # A thing's name says what it is; a person's does not.
        descriptions = [look.description or entry.name for entry, look in looks]
        names = [
            entry.name if entry.kind == "thing" else description
            for (entry, _), description in zip(looks, descriptions, strict=True)
        ]
        texts = [*descriptions, *names, "a person", "an object"]
        cosines = box_matches(self._encoder, frame, boxes, texts)
        by_description, by_name = np.hsplit(cosines[:, :-2], 2)
        return (by_description + by_name) / 2, cosines[:, -2] - cosines[:, -1]


def _outdoes(score: float, look: Look) -> bool:
    """Return whether a crop should replace a first one that never convinced."""
    held = (look.views[0].score or 0) if look.views else _CONVINCING
    return held < _CONVINCING <= score and score > held + _NOISE


def _is_trusted(sought: Appearance, own: float, fits: Vectors, looks: Sequence[Described]) -> bool:
    if sought.look.views:
        # It was handed its view, so a faithful copy fits its description about as well.
        return own >= (sought.look.views[0].score or 0) - _NOISE and own >= fits.max() - _NOISE
    is_newcomer = sought.entry.kind == "person" and len(sought.entry.shots) == 1
    if not (sought.mention.description or is_newcomer):
        # Without a description or a reference, the generator most likely painted a stranger.
        return own >= max(_CONVINCING, float(fits.max()))
    # A crop that fits another look as well as that look's own view does is a copy of it.
    is_copy = any(
        look.views and fit > max(own + _NOISE, (look.views[0].score or 0) - _NOISE)
        for (_, look), fit in zip(looks, fits.tolist(), strict=True)
    )
    return own > max(0, float(fits.max()) - _FAR_BEHIND) and not is_copy


def _with_margin(box: Box) -> Box:
    return rounded(pad_box(box, _MARGIN_AROUND))
