"""Memories for stories that follow a camera."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from memories.history.stills import HistoryMemory
from testbed import Camera, Clip, MemreelError, Reference, Shot
from testbed.camera import Floats
from testbed.video.decode import evenly_spaced

_STILLS_PER_SECOND = 2
#: WorldMem's.
_POINTS = 10_000
_POSES_OF_A_SHOT = 8
_NEIGHBOURS = 32
#: What the shot's first frame shows anyway counts for this much.
_WEIGHT_IF_SHOWN = 0.1


class _PoseMemory(HistoryMemory):
    """Keeps each still's pose, and searches those with FAISS."""

    needs_camera = True

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self._poses: dict[Reference, Floats] = {}

    def observe(self, shot: Shot, clip: Clip) -> None:
        # A given picture has no pose.
        if shot.camera:
            times = np.arange(
                0, clip.duration * (1 - 1 / clip.frame_count) or 0.01, 1 / _STILLS_PER_SECOND
            ).tolist()
            self.history.add(shot, clip, times)
            self._poses |= {Reference(shot.index, t): shot.camera.pose_at(t, clip) for t in times}

    def keep(self, capacity: int) -> list[Reference]:
        kept = super().keep(capacity)
        self._poses = {still: self._poses[still] for still in kept}
        return kept

    def _reach(self, camera: Camera) -> float:
        """Return how far the camera has ranged, which stands in for the scene's size."""
        places = np.array([*self._poses.values(), *camera.poses])[:, :3, 3]
        return float(np.linalg.norm(np.ptp(places, axis=0))) or 1.0

    def _nearest(self, poses: Floats, reach: float, count: int) -> list[list[Reference]]:
        """Return the nearest stills for each pose. Of two as near, the earlier is first."""
        import faiss

        stills, known = list(self._poses), np.array([*self._poses.values()])
        ours, theirs = (_vectors(some, known[0], reach) for some in (poses, known))
        _, found = faiss.knn(ours, theirs, min(len(stills), max(count, _NEIGHBOURS)))
        apart = ((theirs[found].astype(float) - ours[:, None]) ** 2).sum(axis=2).round(5)
        ranked = np.take_along_axis(found, np.lexsort((found, apart)), axis=1)
        return [[stills[at] for at in row[:count]] for row in ranked]


def _vectors(poses: Floats, origin: Floats, reach: float) -> NDArray[np.float32]:
    """Turn poses into vectors, in which half a turn is as far as the whole reach."""
    places = (poses[:, :3, 3] - origin[:3, 3]) / reach
    return np.hstack([places, poses[:, :3, :3].reshape(-1, 9) / 8**0.5]).astype(np.float32)


class NearestPose(_PoseMemory):
    """A control: the stills that were taken nearest to where the shot ends."""

    overlaps = True

    def select(self, shot: Shot, budget: int) -> list[Reference]:
        if not (shot.camera and self._poses):
            return []
        return self._nearest(shot.camera.poses[-1:], self._reach(shot.camera), budget)[0]


class FieldOfView(_PoseMemory):
    """The stills that between them cover most of what the camera is about to see.

    As in WorldMem, points around the camera stand for the scene, and each pick takes the still
    that sees most of those still uncovered. A still that adds nothing is not handed over.
    """

    overlaps = True

    def __init__(self, *, age_penalty: float = 0, evict: str = "oldest") -> None:
        super().__init__(evict=evict)
        if not isinstance(age_penalty, int | float) or not 0 <= age_penalty <= 1:
            raise MemreelError("memory.age_penalty must be a number from 0 to 1.")
        self._age_penalty = age_penalty
        cube = np.random.default_rng(0).uniform(-1, 1, (2 * _POINTS, 3))
        self._ball = cube[np.linalg.norm(cube, axis=1) <= 1][:_POINTS]

    def select(self, shot: Shot, budget: int) -> list[Reference]:
        if not ((camera := shot.camera) and self._poses):
            return []
        reach, coming = (
            self._reach(camera),
            camera.poses[evenly_spaced(len(camera.poses), _POSES_OF_A_SHOT)],
        )
        points = coming[:, :3, 3].mean(axis=0) + 2 * reach * self._ball
        views = np.array([camera.pixels_of(points, pose)[1] for pose in coming])
        points, weights = (
            points[views.any(axis=0)],
            np.where(views[0], _WEIGHT_IF_SHOWN, 1.0)[views.any(axis=0)],
        )
        near = {still for row in self._nearest(coming, reach, _NEIGHBOURS) for still in row}
        stills = [still for still in self._poses if still in near]
        sees = np.array([camera.pixels_of(points, self._poses[still])[1] for still in stills])
        penalty = self._age_penalty * (1 - np.array([still.shot for still in stills]) / shot.index)
        weights, chosen = weights / weights.sum(), list[Reference]()
        while len(chosen) < budget and (gains := (sees @ weights).round(9)).any():
            best = int(np.where(gains > 0, gains - penalty, -np.inf).argmax())
            chosen.append(
                Reference(stills[best].shot, stills[best].seconds, score=float(gains[best]))
            )
            weights[sees[best]] = 0
        return chosen
