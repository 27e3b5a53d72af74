"""Each character's and prop's crops across the shots of a run, and the outliers among them."""

import base64
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from PIL.Image import Image

from adapters.models.embedding_cache import Vectors
from analysis.measure_files import drafted_cast, measured
from analysis.measures.base import Values
from testbed import Run
from testbed.video.pictures import small_webp

MEASURE = "identity"
_THUMBNAIL_SIDE = 112
#: The Hampel rule: three standard deviations, each estimated as 1.4826 MADs.
_MADS = 3 * 1.4826
#: Near-identical crops have a MAD near 0, which would make any difference an outlier.
_MIN_DROP = 0.1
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
    #: The median cosine with its other crops. 0 if it was not found, and None if it has no others.
    similarity: float | None = None
    #: The cosine with its previous crop, skipping those that are unlike the rest.
    previous_similarity: float | None = None
    #: Which of the two similarities is an outlier, if either is.
    outlier: str | None = None


def encode_crop(crops: Sequence[Image], vectors: Vectors | None) -> Values:
    """Encode the medoid of a clip's crops, so that one frame's wrong box is outvoted."""
    if vectors is None:
        return {"thumbnail": None}
    medoid = int((vectors @ vectors.T).sum(axis=1).round(4).argmax())
    # URL-safe, since `memreel share` takes text that starts with a slash for a path.
    embedding = base64.urlsafe_b64encode(vectors[medoid].astype("<f2").tobytes()).decode()
    return {"thumbnail": small_webp(crops[medoid], _THUMBNAIL_SIDE), "embedding": embedding}


def has_drafted_cast(run: Run) -> bool:
    return bool(run.story.gold.machine_drafted if run.story.gold else drafted_cast(run))


def appearances(run: Run) -> list[Appearance]:
    """Return the appearances that the identity measure saved, scored and in shot order."""
    result = []
    tracks: dict[tuple[str, str], list[tuple[Appearance, Vectors]]] = defaultdict(list)
    for shot, entry in sorted(measured(run, MEASURE)[1].items()):
        values = entry["values"]
        for saved in values.get("appearances", ()) if isinstance(values, dict) else ():
            fields = (saved[key] for key in ("entity", "name", "kind", "look", "thumbnail"))
            result.append(appearance := Appearance(shot, *fields))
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
    """Mark the crops that are unlike the rest, and those with which a lasting change starts."""
    cosines = (vectors @ vectors.T).clip(-1, 1)
    medians = [float(np.median(np.delete(row, index))) for index, row in enumerate(cosines)]
    cutoff, previous = _lower_fence(medians, len(track)), None
    for index, (appearance, median) in enumerate(zip(track, medians, strict=True)):
        appearance.similarity = round(median, 3)
        if previous is not None:
            appearance.previous_similarity = round(float(cosines[previous, index]), 3)
        if median < cutoff:
            appearance.outlier = "similarity"
        else:
            previous = index
    # A change halfway leaves two groups of equal standing, and shows only between neighbours.
    inliers = [index for index, appearance in enumerate(track) if not appearance.outlier]
    steps = {later: float(cosines[earlier, later]) for earlier, later in pairwise(inliers)}
    cutoff = _lower_fence(list(steps.values()), len(inliers))
    for index, step in steps.items():
        if step < cutoff:
            track[index].outlier = "previous_similarity"


def _lower_fence(values: Sequence[float], crops: int) -> float:
    if crops < MIN_CROPS:
        return -np.inf
    median = float(np.median(values))
    return median - max(_MADS * float(np.median(np.abs(np.subtract(values, median)))), _MIN_DROP)
