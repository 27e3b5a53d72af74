"""Whether a returning entity keeps its identity, by the similarity of its crop embeddings."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from adapters.models.embedding_cache import Vectors
from adapters.models.locators import Locator
from adapters.models.regions import pad_box, pad_to_square
from analysis.measures.base import Measure, ShotScore, Values
from analysis.measures.given_likeness import PADDING, Embedder, GivenLikeness, add_given
from analysis.measures.identity_thresholds import add_identity, calibrate
from analysis.measures.returns import FRACTIONS, frames_at, look_in, returns
from analysis.rates.counts import Counts
from stories.gold import Gold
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
        self._run: Run | None = None
        self._cache: dict[int, Embeddings] = {}

    def measure(self, run: Run, shot: int) -> Values:
        gold = run.story.gold
        given = (
            {"given": self._given.units(run, shot)} if self._given and run.story.pictures else {}
        )
        if gold is None:
            return {"units": [], **given}
        if run is not self._run:
            self._run, self._cache = run, {}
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
            **given,
        }

    @classmethod
    def _pool(cls, scores: Sequence[ShotScore]) -> dict[str, Any]:
        thresholds = calibrate(scores)
        for shot in scores:
            add_identity(counts := Counts(), shot.values, thresholds)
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
        early, late = (self._embed_entities(run, gold, shot, new, half) for half in _HALVES)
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
            cast = [entry.eid for entry in gold.segments[shot].cast]
            cast = [eid for eid in cast if gold.entities[eid].kind in self._KINDS]
            self._cache[shot] = self._embed_entities(run, gold, shot, cast, FRACTIONS)
        return self._cache[shot]

    def _embed_entities(
        self, run: Run, gold: Gold, shot: int, eids: Sequence[str], fractions: Sequence[float]
    ) -> Embeddings:
        """Embed each entity's crops, or for a place the frames. None means not found."""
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
