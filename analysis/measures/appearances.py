"""Each character's and prop's crops across the shots of a run, and the outliers among them."""

import base64
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from PIL.Image import Image

from adapters.models.embedding_cache import Vectors
from analysis.measure_files import drafted_cast, measured
from analysis.measures.base import Values
from testbed import Run
from testbed.video.pictures import small_webp

MEASURE = "identity"
_SAVED_FIELDS = ("entity", "name", "kind", "look", "thumbnail", "text_match")
_THUMBNAIL_SIDE = 112
#: An outlier has less than this share of the entity's own median. Few shots give no stable spread.
_OUTLIER_RATIO = 2 / 3
#: The crops on each side of a lasting change.
_WINDOW = 3
#: Fewer crops do not show how much an entity varies.
MIN_CROPS = 4


@dataclass
class Appearance:
    """An entity in a shot where it belongs. It is compared only with crops in the same look."""

    shot: int
    entity: str
    name: str
    kind: str
    look: str
    #: A WebP in base64, or None where the entity was not found.
    thumbnail: str | None
    #: The cosine of its crop with its description, where the locator has a text encoder.
    text_match: float | None
    #: The median cosine with its other crops. 0 if it was not found, and None if it has no others.
    similarity: float | None = None
    #: Why it is an outlier: a low `similarity` or `text_match`, or a lasting `change` from here.
    outlier: str | None = None


def encode_crop(
    crops: Sequence[Image], vectors: Vectors | None, text_match: Callable[[Image], float | None]
) -> Values:
    """Encode the medoid of a clip's crops, so that one frame's wrong box is outvoted."""
    if vectors is None:
        return {"thumbnail": None}
    medoid = int((vectors @ vectors.T).sum(axis=1).round(4).argmax())
    # URL-safe, since `memreel share` takes text that starts with a slash for a path.
    embedding = base64.urlsafe_b64encode(vectors[medoid].astype("<f2").tobytes()).decode()
    return {
        "thumbnail": small_webp(crops[medoid], _THUMBNAIL_SIDE),
        "embedding": embedding,
        "text_match": text_match(crops[medoid]),
    }


def has_drafted_cast(run: Run) -> bool:
    return bool(run.story.gold.machine_drafted if run.story.gold else drafted_cast(run))


def appearances(run: Run) -> list[Appearance]:
    """Return the appearances that the identity measure saved, scored and in shot order."""
    result = []
    tracks: dict[tuple[str, str], list[tuple[Appearance, Vectors]]] = defaultdict(list)
    for shot, entry in sorted(measured(run, MEASURE)[1].items()):
        values = entry["values"]
        for saved in values.get("appearances", ()) if isinstance(values, dict) else ():
            fields = {key: saved.get(key) for key in _SAVED_FIELDS}
            result.append(appearance := Appearance(shot, **fields))
            if appearance.thumbnail is None:
                appearance.similarity = 0.0
            else:
                vector = np.frombuffer(base64.urlsafe_b64decode(saved["embedding"]), "<f2")
                tracks[appearance.entity, appearance.look].append((appearance, vector))
    for track in tracks.values():
        if len(track) > 1:
            _score_track([a for a, _ in track], np.array([v for _, v in track], np.float32))
    return result


def _score_track(track: Sequence[Appearance], vectors: Vectors) -> None:
    """Score the crops of one entity in one look, and mark its outliers."""
    cosines = (vectors @ vectors.T).clip(-1, 1)
    for index, appearance in enumerate(track):
        appearance.similarity = round(float(np.median(np.delete(cosines[index], index))), 3)
    if len(track) < MIN_CROPS:
        return
    for key in ("text_match", "similarity"):
        values = np.array([getattr(appearance, key) for appearance in track], float)
        for index in np.flatnonzero(values < _OUTLIER_RATIO * np.median(values)).tolist():
            track[index].outlier = key
    # A change halfway leaves two groups, neither of which is unusual.
    inliers = [index for index, appearance in enumerate(track) if not appearance.outlier]
    for split in range(_WINDOW, len(inliers) - _WINDOW + 1):
        before, after = inliers[split - _WINDOW : split], inliers[split : split + _WINDOW]
        within = min(
            np.median([cosines[pair] for pair in combinations(side, 2)]) for side in (before, after)
        )
        if np.median(cosines[np.ix_(before, after)]) < _OUTLIER_RATIO * within:
            track[after[0]].outlier = "change"
