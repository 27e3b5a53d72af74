"""An entity's similarity to its given pictures, and whether one was pasted into the clip."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from PIL import Image, ImageOps
from scipy.optimize import linear_sum_assignment
from scipy.special import expit

from adapters.models.embedding_cache import Vectors
from adapters.models.locators import Locator
from adapters.models.regions import TILES, pad_box, pad_to_square
from analysis.measures.base import Values
from analysis.measures.returns import FRACTIONS, frames_at
from analysis.rates.counts import Counts
from stories import Story
from stories.names import is_named
from stories.story import GivenPicture
from testbed import Run
from testbed.loop.references import crop
from testbed.video.photos import read_photo

PADDING = 0.05
#: The temperature that ViStoryBench uses.
_TEMPERATURE = 0.01


class Embedder(Protocol):
    def embed_images(self, images: Sequence[Image.Image]) -> Vectors:
        """Return unit vectors. A picture with nothing to embed, such as no face, gives none."""


@dataclass(frozen=True)
class Portraits:
    """An entity's given pictures, embedded as they are and mirrored."""

    plain: Vectors
    mirrored: Vectors

    def likeness(self, crops: Vectors) -> Vectors:
        best: Vectors = (crops @ self.plain.T).max(axis=1)
        return best.clip(0)

    def pasting(self, crop: Vectors) -> float:
        """Score how much nearer a crop is to a picture than to its mirror image, as a copy is."""
        nearest = (self.plain @ crop).argmax()
        return float(expit((self.plain[nearest] - self.mirrored[nearest]) @ crop / _TEMPERATURE))


class GivenLikeness:
    def __init__(self, locator: Locator, encoder: Embedder) -> None:
        self._locator, self._encoder = locator, encoder
        self._portraits: dict[tuple[GivenPicture, ...], Portraits] = {}

    def units(self, run: Run, shot: int) -> list[Values]:
        """Score each pictured entity that belongs in the shot. One that is not found has 0."""
        cast = _pictured_cast(run.story, shot)
        if not cast:
            return []
        units: dict[object, Values] = {
            p: {"name": p[0].name, "changed": cast[p], "likeness": 0.0} for p in cast
        }
        for frame in frames_at(run.clip(shot), FRACTIONS):
            for pictures, (likeness, pasting) in self.matched(frame, list(cast)).items():
                if likeness > units[pictures]["likeness"]:
                    units[pictures] |= {
                        "likeness": round(likeness, 5),
                        "pasting": round(pasting, 5),
                    }
        return list(units.values())

    def matched(
        self, frame: Image.Image, cast: Sequence[tuple[GivenPicture, ...]]
    ) -> Mapping[tuple[GivenPicture, ...], tuple[float, float]]:
        """Match detections to entities one-to-one, so that a look-alike cannot count for two."""
        figures = [pictures for pictures in cast if pictures[0].kind != "location"]
        crops = self._detect_crops(frame, [pictures[0] for pictures in figures]) if figures else []
        matches = self._assign(crops, figures)
        return matches | self._assign([frame], [p for p in cast if p not in figures])

    def _assign(
        self, crops: Sequence[Image.Image], cast: Sequence[tuple[GivenPicture, ...]]
    ) -> dict[tuple[GivenPicture, ...], tuple[float, float]]:
        if not (crops and cast):
            return {}
        vectors, portraits = self._encoder.embed_images(crops), [*map(self._embed_portraits, cast)]
        likeness = np.stack([portrait.likeness(vectors) for portrait in portraits])
        return {
            cast[row]: (float(likeness[row, box]), portraits[row].pasting(vectors[box]))
            for row, box in zip(*linear_sum_assignment(likeness, maximize=True), strict=True)
        }

    def _detect_crops(
        self, frame: Image.Image, targets: Sequence[GivenPicture]
    ) -> list[Image.Image]:
        boxes = self._locator.candidates(frame, [_query(picture) for picture in targets])
        return [
            pad_to_square(crop(frame, pad_box(box, PADDING))) for box in boxes if box not in TILES
        ]

    def _embed_portraits(self, pictures: tuple[GivenPicture, ...]) -> Portraits:
        if pictures not in self._portraits:
            subjects = [self._crop_subject(picture) for picture in pictures]
            both = (subjects, [ImageOps.mirror(subject) for subject in subjects])
            self._portraits[pictures] = Portraits(*map(self._encoder.embed_images, both))
        return self._portraits[pictures]

    def _crop_subject(self, picture: GivenPicture) -> Image.Image:
        photo = read_photo(picture.path)
        if picture.kind == "location":
            return photo
        (box,) = self._locator.locate(photo, [_query(picture)])
        return pad_to_square(
            crop(photo, pad_box(box, PADDING)) if box and box not in TILES else photo
        )


def _query(picture: GivenPicture) -> str:
    return " ".join((picture.look or picture.name).split()[:12]).lower()


def _pictured_cast(story: Story, shot: int) -> dict[tuple[GivenPicture, ...], bool]:
    """Map each entity's pictures to whether its look should have changed from them."""
    by_entity: dict[str, tuple[GivenPicture, ...]] = {}
    for picture in story.pictures:
        key = story.entity_in(picture) or picture.name
        by_entity[key] = (*by_entity.get(key, ()), picture)
    if story.gold is None:
        prompt = story.prompts[shot].text
        return {pictures: False for name, pictures in by_entity.items() if is_named(name, prompt)}
    return {
        pictures: entry.state is not None and entry.state.appearance != pictures[0].look
        for entry in story.gold.segments[shot].cast
        if (pictures := by_entity.get(entry.eid))
    }


def add_given(counts: Counts, units: Sequence[Values]) -> None:
    for unit in units:
        if "pasting" in unit:
            counts.add("given_pasting", unit["pasting"])
        if not unit["changed"]:
            counts.add("given_likeness", unit["likeness"])
        elif "pasting" in unit:
            counts.add("given_likeness_changed", unit["likeness"])
