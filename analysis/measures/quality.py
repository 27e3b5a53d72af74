"""Clip quality, and its drift along chains of shots that continue one another."""

from collections.abc import Sequence

import numpy as np
from PIL.Image import Image

from adapters import FrameEncoder, TextFrameEncoder
from adapters.models.embedding_cache import Vectors
from adapters.scorers.perceptual import ImageScorer, Lpips
from analysis.measures.base import Measure, Values
from analysis.measures.returns import frames_at
from analysis.rates.metrics import DRIFT_DEPTHS
from analysis.stats.bootstrap import Floats
from testbed import Clip, Run
from testbed.video.decode import evenly_spaced

_THUMBNAIL = (104, 60)
_NEAR_DUPLICATE_BELOW = 10


def _frames(clip: Clip, count: int) -> list[Image]:
    return clip.numbered_frames(evenly_spaced(clip.frame_count, count))


def _follows_a_clip(run: Run, shot: int) -> bool:
    return shot > 0 and not run.records[shot - 1].is_refused


def _depth_in_chain(run: Run, shot: int) -> int:
    """Count the joins since the last cut."""
    first, continued = shot, set(run.story.continued)
    while first in continued and _follows_a_clip(run, first):
        first -= 1
    return shot - first


def _mean_colour(frame: Image) -> Floats:
    """Return the mean in CIELAB, where a distance of about 2 is just noticeable."""
    import cv2

    pixels = np.asarray(frame.resize(_THUMBNAIL), np.float32) / 255
    mean: Floats = cv2.cvtColor(pixels, cv2.COLOR_RGB2Lab).mean(axis=(0, 1))
    return mean


def _detail(frame: Image) -> float:
    """Return the Laplacian's standard deviation. The offset keeps a blank frame's ratio finite."""
    from scipy.ndimage import laplace

    return float(laplace(np.asarray(frame.convert("L"), np.float32)).std()) + 0.01


def _middle_frames(run: Run, shot: int) -> list[Image]:
    return [frames_at(run.clip(index), [0.5])[0] for index in (shot - 1, shot)]


class ClipQuality(Measure):
    def __init__(
        self, frame_encoder: FrameEncoder, text_frame_encoder: TextFrameEncoder, *, frames: int = 5
    ) -> None:
        self._encoders = {
            "subject_consistency": frame_encoder,
            "background_consistency": text_frame_encoder,
        }
        self._frames = frames

    def measure(self, run: Run, shot: int) -> Values:
        frames, scores = _frames(run.clip(shot), self._frames), {}
        if len(frames) > 1:
            scores = {m: consistency(e.embed_images(frames)) for m, e in self._encoders.items()}
            scores["motion"] = _mean_change(frames) / 255
        if _follows_a_clip(run, shot):
            scores["near_duplicate"] = (
                _mean_change(_middle_frames(run, shot)) < _NEAR_DUPLICATE_BELOW
            )
        if depth := _depth_in_chain(run, shot):
            drift = self._drift(_frames(run.clip(shot - depth), self._frames), frames)
            before = run.clip(shot - 1)
            (last,) = before.numbered_frames([before.frame_count - 1])
            drift["join_jump"] = _mean_change([last, frames[0]]) / 255
            scores |= drift | {f"{m}_{min(depth, DRIFT_DEPTHS)}": v for m, v in drift.items()}
        return {metric: round(float(score), 5) for metric, score in scores.items()}

    def _drift(self, first: Sequence[Image], current: Sequence[Image]) -> dict[str, float]:
        """Compare a clip's frames with those of the clip that began its chain."""
        encoder, clips = self._encoders["subject_consistency"], (first, current)
        colours = [np.mean([_mean_colour(frame) for frame in clip], axis=0) for clip in clips]
        details = [np.mean([_detail(frame) for frame in clip]) for clip in clips]
        before, after = (encoder.embed_images(clip).mean(axis=0) for clip in clips)
        return {
            "colour_drift": float(np.linalg.norm(colours[1] - colours[0])),
            "sharpness_drift": float(np.log2(details[1] / details[0])),
            "identity_drift": 1
            - float(before @ after / np.linalg.norm(before) / np.linalg.norm(after)),
        }


class ShotDistance(Measure):
    def __init__(self, lpips: Lpips) -> None:
        self._lpips = lpips

    def measure(self, run: Run, shot: int) -> Values:
        return (
            {"shot_lpips": round(self._lpips.distance(*_middle_frames(run, shot)), 5)}
            if _follows_a_clip(run, shot)
            else {}
        )


class Aesthetics(Measure):
    def __init__(self, imaging: ImageScorer, aesthetic: ImageScorer, *, frames: int = 5) -> None:
        self._scorers = {"imaging_quality": imaging, "aesthetic_quality": aesthetic}
        self._frames = frames

    def measure(self, run: Run, shot: int) -> Values:
        frames = _frames(run.clip(shot), self._frames)
        return {metric: round(s.mean_score(frames), 5) for metric, s in self._scorers.items()}


def consistency(vectors: Vectors) -> float:
    """Average each frame's likeness to the first and to the one before it, as VBench does."""
    to_first, to_previous = vectors[1:] @ vectors[0], (vectors[1:] * vectors[:-1]).sum(axis=1)
    return float((to_first.clip(0) + to_previous.clip(0)).mean() / 2)


def _mean_change(frames: Sequence[Image]) -> float:
    small = np.stack([np.asarray(frame.resize(_THUMBNAIL), np.float32) for frame in frames])
    return float(np.abs(np.diff(small, axis=0)).mean())
