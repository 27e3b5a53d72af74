"""Memories that retrieve by camera pose."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from memories.history.stills import HistoryMemory
from testbed import Camera, Clip, MemreelError, Reference, Shot
from testbed.camera import Floats
from testbed.video.decode import evenly_spaced

_STILLS_PER_SECOND = 2
#: The number of points that WorldMem samples.
_POINTS = 10_000
_POSES_PER_SHOT = 8
_NEIGHBOURS = 32
#: The weight of points that the shot's first frame already shows.
_WEIGHT_IF_SHOWN = 0.1


class _PoseMemory(HistoryMemory):
    """Stores each still's pose, and searches the poses with FAISS."""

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
        retained = super().keep(capacity)
        self._poses = {still: self._poses[still] for still in retained}
        return retained

    def _reach(self, camera: Camera) -> float:
        """Return the extent of the camera's positions, as a proxy for the scene's size."""
        positions = np.array([*self._poses.values(), *camera.poses])[:, :3, 3]
        return float(np.linalg.norm(np.ptp(positions, axis=0))) or 1.0

    def _nearest(self, poses: Floats, reach: float, count: int) -> list[list[Reference]]:
        """Return the nearest stills for each pose. Ties go to the earlier still."""
        import faiss

        stills, stored_poses = list(self._poses), np.array([*self._poses.values()])
        queries, database = (
            _embed_poses(batch, stored_poses[0], reach) for batch in (poses, stored_poses)
        )
        _, ids = faiss.knn(queries, database, min(len(stills), max(count, _NEIGHBOURS)))
        distances = ((database[ids].astype(float) - queries[:, None]) ** 2).sum(axis=2).round(5)
        ranked = np.take_along_axis(ids, np.lexsort((ids, distances)), axis=1)
        return [[stills[i] for i in row[:count]] for row in ranked]


def _embed_poses(poses: Floats, origin: Floats, reach: float) -> NDArray[np.float32]:
    """Embed poses so that a 180° rotation is as far as a translation by `reach`."""
    positions = (poses[:, :3, 3] - origin[:3, 3]) / reach
    return np.hstack([positions, poses[:, :3, :3].reshape(-1, 9) / 8**0.5]).astype(np.float32)


class NearestPose(_PoseMemory):
    """A control: the stills that were taken nearest to where the shot ends."""

    overlaps = True

    def select(self, shot: Shot, budget: int) -> list[Reference]:
        if not (shot.camera and self._poses):
            return []
        return self._nearest(shot.camera.poses[-1:], self._reach(shot.camera), budget)[0]


class FieldOfView(_PoseMemory):
    """Greedily selects the stills that cover most of what the camera is about to see.

    As in WorldMem, points sampled around the camera approximate the scene. Each step picks the
    still that sees the most uncovered points. A still that adds no coverage is not selected.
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
        reach = self._reach(camera)
        shot_poses = camera.poses[evenly_spaced(len(camera.poses), _POSES_PER_SHOT)]
        points = shot_poses[:, :3, 3].mean(axis=0) + 2 * reach * self._ball
        in_view = np.array([camera.pixels_of(points, pose)[1] for pose in shot_poses])
        points, weights = (
            points[in_view.any(axis=0)],
            np.where(in_view[0], _WEIGHT_IF_SHOWN, 1.0)[in_view.any(axis=0)],
        )
        neighbours = {
            still for row in self._nearest(shot_poses, reach, _NEIGHBOURS) for still in row
        }
        stills = [still for still in self._poses if still in neighbours]
        visibility = np.array([camera.pixels_of(points, self._poses[still])[1] for still in stills])
        penalty = self._age_penalty * (1 - np.array([still.shot for still in stills]) / shot.index)
        weights, chosen = weights / weights.sum(), list[Reference]()
        while len(chosen) < budget and (gains := (visibility @ weights).round(9)).any():
            best = int(np.where(gains > 0, gains - penalty, -np.inf).argmax())
            chosen.append(
                Reference(stills[best].shot, stills[best].seconds, score=float(gains[best]))
            )
            weights[visibility[best]] = 0
        return chosen
