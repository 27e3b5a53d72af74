"""Seg+DINO-key the way that the published testbed computes it, rebuilt as a baseline."""

import subprocess
from pathlib import Path

from PIL import Image

from adapters import FrameEncoder, PromptEncoder
from testbed import Clip, Reference, Shot

Vector = list[float]


def _cosine(first: Vector, second: Vector) -> float:
    return sum(a * b for a, b in zip(first, second, strict=True))


class PublishedSegDino:
    """One ffmpeg process per still, one image per pass, keyframes for the whole shortlist.

    For a fair comparison, nothing is extracted or embedded twice.
    """

    def __init__(self, prompts: PromptEncoder, frames: FrameEncoder, scratch: Path) -> None:
        self._prompts, self._frames, self._scratch = prompts, frames, scratch
        self._past: list[tuple[Vector, Clip]] = []
        self._keyframes: dict[int, list[float]] = {}

    def observe(self, shot: Shot, clip: Clip) -> None:
        self._past.append((self._prompts.embed_document(shot.prompt).tolist(), clip))

    def select(self, shot: Shot, budget: int) -> list[Reference]:
        query = self._prompts.embed_query(shot.prompt).tolist()
        scores = [_cosine(query, vector) for vector, _ in self._past]
        shortlist = sorted(range(len(scores)), key=lambda index: -scores[index])[:5]
        pool = [
            Reference(index, time, score=scores[index] - 1e-6 * (rank + position))
            for rank, index in enumerate(shortlist, start=1)
            for position, time in enumerate(self._keyframes_of(index), start=1)
        ]
        return sorted(pool, key=lambda reference: -(reference.score or 0))[:budget]

    def _keyframes_of(self, index: int) -> list[float]:
        if index not in self._keyframes:
            clip = self._past[index][1]
            vectors = {time: self._embed(clip, time) for time in clip.sample_times(2)}
            chosen = [min(vectors)]
            while len(chosen) < min(3, len(vectors)):
                similarity = {
                    time: max(_cosine(vector, vectors[other]) for other in chosen)
                    for time, vector in vectors.items()
                    if time not in chosen
                }
                chosen.append(min(similarity, key=similarity.__getitem__))
            self._keyframes[index] = sorted(chosen)
        return self._keyframes[index]

    def _embed(self, clip: Clip, time: float) -> Vector:
        still = self._scratch / "still.png"
        seek = ["-ss", str(time), "-i", str(clip.path), "-frames:v", "1", "-vf", "scale=512:-1"]
        subprocess.run(["ffmpeg", "-v", "error", "-y", *seek, str(still)], check=True)
        vector: Vector = self._frames.embed_images([Image.open(still).convert("RGB")])[0].tolist()
        return vector
