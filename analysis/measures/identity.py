"""Whether a returning entity keeps its identity, by the similarity of its crop embeddings."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

from PIL.Image import Image

from adapters.models.embedding_cache import Vectors
from adapters.models.locators import ContrastLocator, Locator
from adapters.models.regions import pad_box, pad_to_square
from analysis.measures.appearances import encode_crop
from analysis.measures.base import Measure, ShotScore, Values
from analysis.measures.given_likeness import PADDING, Embedder, GivenLikeness, add_given
from analysis.measures.identity_thresholds import add_identity, calibrate
from analysis.measures.returns import FRACTIONS, frames_at, look_in, returns
from analysis.rates.counts import Counts
from analysis.rates.metrics import PAPER
from memreel.common.user_files import validated
from stories.gold import Gold
from stories.skeletons.compiler import compile_skeleton
from stories.skeletons.schema import Skeleton
from testbed import Run
from testbed.loop.references import crop

# The paper's calibration splits one clip into these two halves.
_HALVES = ((0.1, 0.3, 0.5), (0.55, 0.75, 0.95))
_DESCRIPTION_WORDS = 12
_MIN_CROP_SIDE = 16

Embeddings = dict[str, Vectors | None]


class IdentityAcrossReturns(Measure):
    _KINDS: ClassVar[tuple[str, ...]] = ("character", "prop", "location")
    #: For subclasses: the metrics and thresholds to keep, mapped to their new names.
    _NAMES: ClassVar[Mapping[str, str]] = {}

    def __init__(self, locator: Locator | None, frame_encoder: Embedder) -> None:
        self._locator, self._encoder = locator, frame_encoder
        self._given = GivenLikeness(locator, frame_encoder) if locator and not self._NAMES else None
        #: Returns the drafted cast of a run without gold.
        self.draft_cast: Callable[[Run], Values] | None = None
        self._run: Run | None = None
        self._gold: Gold | None = None
        self._cache: dict[int, Embeddings] = {}

    def measure(self, run: Run, shot: int) -> Values:
        if run is not self._run:
            self._run, self._gold, self._cache = run, self._gold_or_draft(run), {}
        gold = self._gold
        given = (
            {"given": self._given.units(run, shot)} if self._given and run.story.pictures else {}
        )
        if gold is None:
            return {"units": [], **given}
        appearances = {} if self._NAMES else {"appearances": self._appearances(run, gold, shot)}
        units = [
            {
                "entity": returning.eid,
                "place": gold.entities[returning.eid].kind == "location",
                "unit": returning.unit,
                "earlier": returning.earlier,
                "similarity": _max_cosine(
                    self._cast_embeddings(run, gold, shot)[returning.eid],
                    self._cast_embeddings(run, gold, returning.earlier)[returning.eid],
                ),
            }
            for returning in returns(run, gold, shot)
            if gold.entities[returning.eid].kind in self._KINDS
        ]
        is_baseline = run.manifest.memory == "none"
        return {
            "units": units,
            "calibration": self._calibration_pairs(run, gold, shot) if is_baseline else [],
            **appearances,
            **given,
        }

    def _drafted_cast(self, run: Run) -> Values | None:
        return self.draft_cast(run) if self.draft_cast and not run.story.gold else None

    def _gold_or_draft(self, run: Run) -> Gold | None:
        if not (cast := self._drafted_cast(run)):
            return run.story.gold
        source = f"The drafted cast of {run.story.id}"
        return compile_skeleton(validated(Skeleton, cast["skeleton"], source), source)

    def _appearances(self, run: Run, gold: Gold, shot: int) -> list[Values]:
        crops = self._crop_entities(run, gold, shot, self._cast(gold, shot), FRACTIONS)
        self._cache[shot] = self._embed(crops)
        return [
            {"entity": eid, "name": entity.name, "kind": entity.kind}
            | {"look": look_in(gold, shot, eid)}
            | encode_crop(
                crops[eid], self._cache[shot][eid], partial(self._match, _query(gold, shot, eid))
            )
            for eid in crops
            if (entity := gold.entities[eid]).kind != "location"
        ]

    def _match(self, query: str, picture: Image) -> float | None:
        if not isinstance(self._locator, ContrastLocator):
            return None
        return round(self._locator.match(picture, query), 3)

    @classmethod
    def _pool(cls, scores: Sequence[ShotScore], protocol: str) -> dict[str, Any]:
        thresholds = calibrate(scores)
        # Stored shots may lack them, and a rate over the others would not be paired.
        has_appearances = all("appearances" in shot.values for shot in scores)
        for shot in scores:
            add_identity(counts := Counts(), shot.values, thresholds, protocol != PAPER)
            for appearance in shot.values["appearances"] if has_appearances else ():
                counts.add("identity_found", appearance["thumbnail"] is not None)
            add_given(counts, shot.values.get("given", ()))
            shot.counts.update(cls._rename_keys(counts))
        return cls._rename_keys(thresholds)

    @classmethod
    def _rename_keys(cls, values: dict[str, Any]) -> dict[str, Any]:
        if not cls._NAMES:
            return values
        return {new: values[old] for old, new in cls._NAMES.items() if old in values}

    def _calibration_pairs(self, run: Run, gold: Gold, shot: int) -> list[dict[str, Any]]:
        """Compare each entity introduced here with itself in this clip, and with others."""
        introductions = {
            entry.eid: index
            for index, segment in enumerate(gold.segments[: shot + 1])
            for entry in segment.cast
            if entry.op == "introduce" and gold.entities[entry.eid].kind in self._KINDS
        }
        new = [eid for eid, index in introductions.items() if index == shot]
        early, late = (self._embed(self._crop_entities(run, gold, shot, new, h)) for h in _HALVES)
        pairs = [(eid, True, _max_cosine(early[eid], late[eid])) for eid in new]
        pairs += [
            (
                eid,
                False,
                _max_cosine(
                    self._cast_embeddings(run, gold, shot)[eid],
                    self._cast_embeddings(run, gold, first_shot)[other],
                ),
            )
            for eid in new
            for other, first_shot in introductions.items()
            if first_shot < shot and gold.entities[other].kind == gold.entities[eid].kind
        ]
        return [
            {"place": gold.entities[eid].kind == "location", "same": same, "similarity": similarity}
            for eid, same, similarity in pairs
            if similarity is not None
        ]

    def _cast_embeddings(self, run: Run, gold: Gold, shot: int) -> Embeddings:
        if shot not in self._cache:
            crops = self._crop_entities(run, gold, shot, self._cast(gold, shot), FRACTIONS)
            self._cache[shot] = self._embed(crops)
        return self._cache[shot]

    def _cast(self, gold: Gold, shot: int) -> list[str]:
        return [e.eid for e in gold.segments[shot].cast if gold.entities[e.eid].kind in self._KINDS]

    def _crop_entities(
        self, run: Run, gold: Gold, shot: int, eids: Sequence[str], fractions: Sequence[float]
    ) -> dict[str, list[Image]]:
        """Return each entity's crops, or for a place the frames."""
        if not eids:
            return {}
        frames = frames_at(run.clip(shot), fractions)
        figures = [eid for eid in eids if gold.entities[eid].kind != "location"]
        pictures = {eid: [] if eid in figures else frames for eid in eids}
        queries = [_query(gold, shot, eid) for eid in figures]
        if figures:
            for frame in frames:
                assert self._locator
                for eid, box in zip(figures, self._locator.locate(frame, queries), strict=True):
                    patch = crop(frame, pad_box(box, PADDING)) if box else None
                    if patch and min(patch.size) >= _MIN_CROP_SIDE:
                        pictures[eid].append(pad_to_square(patch))
        return pictures

    def _embed(self, pictures: Mapping[str, Sequence[Image]]) -> Embeddings:
        """Embed each entity's pictures. None means not found."""
        return {
            e: self._encoder.embed_images(images) if images else None
            for e, images in pictures.items()
        }


class FacesAcrossReturns(IdentityAcrossReturns):
    _KINDS = ("character",)
    _NAMES: ClassVar[Mapping[str, str]] = {
        "identity_similarity": "face_similarity",
        "identity_coverage": "face_coverage",
        "identity_consistent": "face_consistent",
        "stale_look_similarity": "stale_face_similarity",
        "crop": "face",
    }

    def __init__(self, locator: Locator, faces: Embedder) -> None:
        super().__init__(locator, faces)


class PlacesAcrossReturns(IdentityAcrossReturns):
    _KINDS = ("location",)
    _NAMES: ClassVar[Mapping[str, str]] = {
        "place_similarity": "megaloc_similarity",
        "place_consistent": "megaloc_consistent",
        "place": "megaloc",
    }

    def __init__(self, places: Embedder) -> None:
        super().__init__(None, places)


def _query(gold: Gold, shot: int, eid: str) -> str:
    words = look_in(gold, shot, eid).split()[:_DESCRIPTION_WORDS]
    return f"{gold.entities[eid].name}, {' '.join(words)}".lower()


def _max_cosine(first: Vectors | None, second: Vectors | None) -> float | None:
    """Return the highest cosine over pairs of frames."""
    if first is None or second is None or not (len(first) and len(second)):
        return None
    return round(float((first @ second.T).max()), 5)
